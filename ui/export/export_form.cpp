#include "ui/export/export_form.h"

#include <QToolButton>

#include "core/base/error.h"
#include "core/service/formats.h"
#include "ui/bridge/strings.h"
#include "ui/export/preselection.h"
#include "ui/widgets/labels.h"

namespace lens::ui {
namespace {

template <class Choice>
void addChoice(QComboBox* box, const QString& text, Choice choice) {
    box->addItem(text, static_cast<int>(choice));
}

template <class Choice>
Choice choiceIn(const QComboBox* box) {
    return static_cast<Choice>(box->currentData().toInt());
}

std::vector<std::string> wordsIn(const QLineEdit* edit) {
    std::vector<std::string> words;
    for (const QString& word : edit->text().replace(',', ' ').split(' ', Qt::SkipEmptyParts))
        words.push_back(word.toStdString());
    return words;
}

template <class Choice>
void choose(QComboBox* box, Choice choice) {
    box->setCurrentIndex(std::max(box->findData(static_cast<int>(choice)), 0));
}

std::optional<double> alphaIn(const QLineEdit* edit) {
    const QString text = edit->text().trimmed();
    if (text.isEmpty()) return std::nullopt;
    bool isNumber = false;
    const double alpha = text.toDouble(&isNumber);
    if (isNumber) return alpha;
    throw Error(Code::BadUsage, "LoRA's alpha must be a number such as 16 or 0.5, not '{}'.",
                text.toStdString());
}

std::vector<FormatInfo> formatsFor(const ExportChoices& choices) {
    std::vector<FormatInfo> formats = exportFormats();
    std::erase_if(formats, [&](const FormatInfo& format) {
        return format.name == kLightningFormat && !choices.isLightning;
    });
    return formats;
}

bool isOn(const QCheckBox* box) {
    return box->isEnabled() && box->isChecked();
}

}  // namespace

ExportForm::ExportForm(const CheckpointInfo& checkpoint, std::vector<std::string> selection,
                       const QString& destination)
    : selection_(std::move(selection)),
      choices_(checkpoint.choices),
      formats_(formatsFor(choices_)),
      model_(new ModelBox(selection_.empty() ? choices_.models : std::vector<ModelInfo>())) {
    destination_->edit().setText(destination);
    addMainRows(checkpoint.facts);
    addRareRows();
    preselect(usualOptions(checkpoint, !selection_.empty()));

    // So that the two forms line up.
    for (QWidget* label : {main_->labelForField(dtype_), rare_->labelForField(include_)}) {
        label->setMinimumWidth(fontMetrics().horizontalAdvance(tr("Model folder")) + 6);
    }

    auto* rare = new QWidget;
    rare->setLayout(rare_);
    rare_->setContentsMargins(0, 0, 0, 0);
    auto* more = new QToolButton;
    more->setText(tr("More options"));
    more->setCheckable(true);
    more->setAutoRaise(true);
    more->setArrowType(Qt::RightArrow);
    more->setToolButtonStyle(Qt::ToolButtonTextBesideIcon);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(0, 0, 6, 0);  // clear of a scroll bar
    layout->addLayout(main_);
    layout->addWidget(more);
    layout->addWidget(rare);
    layout->addStretch();
    rare->hide();
    connect(more, &QToolButton::toggled, this, [more, rare](bool isOpen) {
        more->setArrowType(isOpen ? Qt::DownArrow : Qt::RightArrow);
        rare->setVisible(isOpen);
    });

    more->setObjectName("more");
    connectControls();
    showWhatApplies();
}

void ExportForm::connectControls() {
    const std::initializer_list<std::pair<QObject*, const char*>> names{
        {&destination_->edit(), "destination"},
        {model_, "model"},
        {lora_, "lora"},
        {loraAlpha_, "loraAlpha"},
        {&base_->edit(), "base"},
        {dtype_, "dtype"},
        {format_, "format"},
        {shardSize_, "shardSize"},
        {modelFolder_, "modelFolder"},
        {verify_, "verify"},
        {naming_, "naming"},
        {allowDamage_, "allowDamage"},
        {include_, "include"},
        {stripPrefix_, "stripPrefix"}};
    for (const auto& [control, name] : names) control->setObjectName(name);

    connect(format_, &QComboBox::currentIndexChanged, this, &ExportForm::fitDestinationToFormat);
    for (const QLineEdit* edit : findChildren<QLineEdit*>())
        connect(edit, &QLineEdit::textChanged, this, &ExportForm::showWhatApplies);
    for (const QComboBox* box : findChildren<QComboBox*>())
        connect(box, &QComboBox::currentIndexChanged, this, &ExportForm::showWhatApplies);
    for (const QCheckBox* box : findChildren<QCheckBox*>())
        connect(box, &QCheckBox::toggled, this, &ExportForm::showWhatApplies);
}

void ExportForm::addMainRows(const RunFacts& facts) {
    addChoice(lora_, tr("Merged into a full model"), LoraMode::Merge);
    addChoice(lora_, tr("The adapter alone"), LoraMode::Adapter);
    addChoice(lora_, tr("Every tensor, as trained"), LoraMode::None);
    loraAlpha_->setPlaceholderText(tr("The lora_alpha of the run's LoraConfig"));

    for (const DType dtype : kOutputDTypes) {
        const bool isAsTrained = facts.isTrainingState && dtype == facts.precision;
        addChoice(dtype_, toQt(nameOf(dtype)) + (isAsTrained ? tr(", as trained") : QString()), dtype);
    }
    for (const FormatInfo& format : formats_) format_->addItem(toQt(format.title));
    shardSize_->setEditable(true);
    shardSize_->addItems({"5GB", "2GB", "10GB", "50GB", "none"});

    if (!selection_.empty())
        main_->addRow(tr("Tensors"),
                      plainLabel(LabelStyle::Strong, tr("Only the %1 selected").arg(selection_.size())));
    main_->addRow(tr("&Destination"), destination_);
    main_->addRow(tr("&Format"), format_);
    main_->addRow(tr("&Model"), model_);
    main_->addRow(tr("&LoRA"), lora_);
    main_->addRow(tr("LoRA &alpha"), loraAlpha_);
    main_->addRow(tr("Model folder"), modelFolder_);
    main_->addRow(tr("&Base model"), base_);
    main_->addRow(tr("D&type"), dtype_);
    main_->addRow(tr("&Shard size"), shardSize_);
    main_->addRow(QString(), verify_);
}

void ExportForm::preselect(const ExportOptions& usual) {
    choose(dtype_, usual.dtype);
    choose(lora_, usual.lora);
    modelFolder_->setChecked(usual.modelFolder);
    const auto format = std::ranges::find(formats_, usual.format, &FormatInfo::name);
    if (format != formats_.end()) format_->setCurrentIndex(static_cast<int>(format - formats_.begin()));
    fitDestinationToFormat();
}

/// A format that is always one file gets one in the destination's folder, and gives the folder back.
void ExportForm::fitDestinationToFormat() {
    const std::string extension(formats_[format_->currentIndex()].fileExtension);
    const std::string earlier = destination_->fileExtension().toStdString();
    destination_->setFileExtension(toQt(extension));
    fs::path path = destination_->path();
    if (extension == earlier || path.empty()) return;

    if (!earlier.empty() && path.extension() == earlier)
        path =
            path.stem() == "model" && path.has_parent_path() ? path.parent_path() : path.replace_extension();
    if (!extension.empty() && path.extension() != extension) path /= "model" + extension;
    destination_->edit().setText(fromPath(path));
}

/// The destination's name may call for a format, unless one was chosen that no name calls for.
std::optional<FormatInfo> ExportForm::formatByName() const {
    if (!formats_[format_->currentIndex()].fileExtension.empty()) return std::nullopt;
    return formatOfDestination(destination_->path());
}

FormatInfo ExportForm::chosenFormat() const {
    return formatByName().value_or(formats_[format_->currentIndex()]);
}

LoraMode ExportForm::loraMode() const {
    return lora_->isEnabled() ? choiceIn<LoraMode>(lora_) : LoraMode::None;
}

/// The names change with the model folder's tick, unless the user has chosen others.
void ExportForm::followUsualNaming() {
    const bool wasUsual = choiceIn<Naming>(naming_) == usualNaming_;
    usualNaming_ = ExportOptions{.modelFolder = isOn(modelFolder_)}.namingInEffect();
    const QSignalBlocker quiet(naming_);
    if (wasUsual) choose(naming_, usualNaming_);
}

void ExportForm::addRareRows() {
    addChoice(naming_, tr("As trained"), Naming::Live);
    addChoice(naming_, tr("As the model is published"), Naming::Published);
    const QStringList titles{tr("The most precise weights"), tr("Their 16-bit copy"), tr("Adam's exp_avg"),
                             tr("Adam's exp_avg_sq")};
    for (const State state : choices_.states) addChoice(state_, titles[static_cast<int>(state)], state);
    addChoice(ties_, tr("Drop those that the model ties back"), TiePolicy::Auto);
    addChoice(ties_, tr("Write each name's own copy"), TiePolicy::Copy);
    addChoice(ties_, tr("Keep one name of each"), TiePolicy::Drop);
    include_->setPlaceholderText(tr("Such as *.layers.0.*"));
    exclude_->setPlaceholderText(tr("Such as *.bias"));
    stripPrefix_->setPlaceholderText(tr("Such as model."));

    rare_->addRow(tr("Names"), naming_);
    rare_->addRow(tr("State"), state_);
    rare_->addRow(tr("Tied names"), ties_);
    rare_->addRow(tr("Include"), include_);
    rare_->addRow(tr("Exclude"), exclude_);
    rare_->addRow(tr("Strip prefix"), stripPrefix_);
    for (QCheckBox* box : {excludeFrozen_, allowOverflow_, allowDamage_, resume_})
        rare_->addRow(QString(), box);
}

void ExportForm::offer(QWidget* control, bool applies) {
    (main_->indexOf(control) >= 0 ? main_ : rare_)->setRowVisible(control, applies);
    control->setEnabled(applies);  // which is how `options` knows to ignore it
}

void ExportForm::showWhatApplies() {
    const FormatInfo format = chosenFormat();
    const bool isNamedAsFile = formatByName().has_value();
    const bool isFolder = !isNamedAsFile && format.fileExtension.empty();
    const bool isForLightning = format.name == kLightningFormat;  // which takes the module as it was trained
    offer(lora_, choices_.hasLora && !isForLightning);
    const bool isLoraExport = loraMode() != LoraMode::None;
    const bool isWholeModel = !isForLightning && choiceIn<State>(state_) <= State::Module &&
                              (!choices_.hasLora || loraMode() == LoraMode::Merge);

    offer(model_, model_->hasSeveral());
    offer(loraAlpha_, isLoraExport && !choices_.hasAdapterConfig);
    offer(modelFolder_, isFolder && isWholeModel);
    followUsualNaming();
    offer(naming_, isWholeModel && (isOn(modelFolder_) || choices_.hasModelConfig));
    const bool publishes = naming_->isEnabled() && choiceIn<Naming>(naming_) == Naming::Published;
    const bool makesModel = isLoraExport || isOn(modelFolder_) || publishes;
    model_->setMakesModel(makesModel);
    offer(base_, makesModel);
    base_->edit().setPlaceholderText(hintForBase());
    offer(format_, !isNamedAsFile);
    offer(shardSize_, isFolder && loraMode() != LoraMode::Adapter);
    offer(state_, state_->count() > 1);
    offer(ties_, choices_.hasTies && !format.canTie);
    offer(include_, selection_.empty());
    offer(excludeFrozen_, choices_.hasFrozen && !isLoraExport);
    offer(allowOverflow_, choiceIn<DType>(dtype_) == DType::F16);
    emit changed();
}

QString ExportForm::hintForBase() const {
    if (choices_.looksLikeDiffusers && !choices_.hasModelConfig)
        return tr("The untrained model, such as PIPELINE/unet");
    if (loraMode() == LoraMode::Adapter) return tr("Optional, unless the run added tokens");
    if (loraMode() == LoraMode::Merge && !choices_.hasLoraBase)
        return tr("The folder with the frozen weights");
    if (!choices_.hasModelConfig) return tr("The folder with its config.json");
    return tr("Optional: to check the export against");
}

std::optional<ExportForm::Shortcut> ExportForm::shortcutTo(Remedy remedy) const {
    if (remedy == Remedy::ChooseModel && model_->isEnabled()) {
        return Shortcut{tr("Choose the model"), model_->model().empty() ? tr("Which model?") : QString(),
                        [this] { model_->showPopup(); }};
    }
    if (remedy == Remedy::ChooseBase && base_->isEnabled()) {
        return Shortcut{tr("Choose the base…"),
                        base_->path().empty() ? tr("Where is the base model?") : QString(),
                        [this] { base_->browse(); }};
    }
    if (remedy == Remedy::ChooseLoraAlpha && loraAlpha_->isEnabled())
        return Shortcut{tr("Enter the alpha"), tr("What was LoRA's alpha?"),
                        [this] { loraAlpha_->setFocus(); }};
    if (remedy == Remedy::ExtractAdapter && loraMode() == LoraMode::Merge)
        return Shortcut{tr("Take the adapter alone"), {}, [this] { choose(lora_, LoraMode::Adapter); }};
    if (remedy == Remedy::LeaveLoraAlone) {
        return Shortcut{tr("Take every tensor as trained"), {}, [this] {
                            choose(lora_, LoraMode::None);
                            choose(naming_, Naming::Live);
                            modelFolder_->setChecked(false);
                        }};
    }
    return std::nullopt;
}

ExportOptions ExportForm::options() const {
    ExportOptions options{.destination = destination_->path(), .dtype = choiceIn<DType>(dtype_)};
    if (format_->isEnabled()) options.format = chosenFormat().name;
    if (shardSize_->isEnabled())
        options.maxShardBytes = parseShardSize(shardSize_->currentText().toStdString());
    if (ties_->isEnabled()) options.ties = choiceIn<TiePolicy>(ties_);
    options.state = choiceIn<State>(state_);
    options.names = {isOn(excludeFrozen_), wordsIn(include_), wordsIn(exclude_), wordsIn(stripPrefix_)};
    std::ranges::transform(selection_, std::back_inserter(options.names.include), globForName);
    options.model = model_->model();
    if (naming_->isEnabled() && choiceIn<Naming>(naming_) != usualNaming_)
        options.naming = choiceIn<Naming>(naming_);
    options.modelFolder = isOn(modelFolder_);
    options.lora = loraMode();
    if (loraAlpha_->isEnabled()) options.loraAlpha = alphaIn(loraAlpha_);
    if (base_->isEnabled()) options.base = base_->path();
    options.overflow = isOn(allowOverflow_) ? OverflowPolicy::Warn : OverflowPolicy::Fail;
    options.verify = isOn(verify_);
    options.allowDamage = isOn(allowDamage_);
    options.resume = isOn(resume_);
    return options;
}

}  // namespace lens::ui
