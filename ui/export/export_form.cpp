#include "ui/export/export_form.h"

#include <QToolButton>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/service/formats.h"
#include "core/values/address.h"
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

ExportForm::ExportForm(const ExportRequest& request)
    : request_(request),
      selection_(request.selection),
      choices_(request.checkpoint->info().choices),
      formats_(formatsFor(choices_)),
      destination_(new DestinationField(request.checkpoint->sharedService(), request.destination)),
      model_(new ModelBox(selection_.empty() ? choices_.models : std::vector<ModelInfo>())),
      base_(new PathField(request.checkpoint->sharedService(), tr("The base model's folder"))) {
    base_->keepOn(machineOf(request.destination));
    addMainRows();
    addRareRows();
    preselect(usualOptions(request.checkpoint->info(), !selection_.empty()));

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
        {steps_, "stepMode"},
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
        {state_, "exportState"},
        {ties_, "ties"},
        {stripPrefix_, "stripPrefix"}};
    for (const auto& [control, name] : names) control->setObjectName(name);

    for (const QComboBox* box : {format_, steps_})
        connect(box, &QComboBox::currentIndexChanged, this, &ExportForm::fitDestinationToFormat);
    // Most of Adam's moments are too small for fp16, whatever suits the weights.
    connect(state_, &QComboBox::currentIndexChanged, this, [this] {
        if (choiceIn<State>(state_) > State::Module) choosePrecision(DType::F32);
    });
    connect(dtype_, &QComboBox::currentIndexChanged, this, [this] {
        if (precision().isFp8()) modelFolder_->setChecked(true);
    });
    for (const QLineEdit* edit : findChildren<QLineEdit*>())
        connect(edit, &QLineEdit::textChanged, this, &ExportForm::showWhatApplies);
    for (const QComboBox* box : findChildren<QComboBox*>())
        connect(box, &QComboBox::currentIndexChanged, this, &ExportForm::showWhatApplies);
    for (const QCheckBox* box : findChildren<QCheckBox*>())
        connect(box, &QCheckBox::toggled, this, &ExportForm::showWhatApplies);
}

void ExportForm::addMainRows() {
    addChoice(lora_, tr("Merged into a full model"), LoraMode::Merge);
    addChoice(lora_, tr("The adapter alone"), LoraMode::Adapter);
    addChoice(lora_, tr("Every tensor, as trained"), LoraMode::None);
    loraAlpha_->setPlaceholderText(tr("The lora_alpha of the run's LoraConfig"));

    for (const Precision precision : kPrecisions) dtype_->addItem(toQt(nameOf(precision)));
    showSizes({});
    for (const FormatInfo& format : formats_) format_->addItem(toQt(format.title));
    shardSize_->setEditable(true);
    shardSize_->addItems({"5GB", "2GB", "10GB", "50GB", "none"});

    if (!selection_.empty())
        main_->addOption(tr("Tensors"),
                         plainLabel(LabelStyle::Strong, tr("Only the %1 selected").arg(selection_.size())));
    steps_->addItems({tr("Each under its own name"), tr("Their mean, as one model")});
    main_->addOption(tr("Ste&ps"), steps_);
    if (QWidget* where = destination_->where()) main_->addOption(tr("&Where"), where);
    main_->addOption(tr("&Destination"), destination_);
    main_->addOption(tr("&Format"), format_);
    main_->addOption(tr("&Model"), model_);
    main_->addOption(tr("&LoRA"), lora_);
    main_->addOption(tr("LoRA &alpha"), loraAlpha_);
    main_->addOption(tr("Model folder"), modelFolder_);
    main_->addOption(tr("&Base model"), base_);
    main_->addOption(tr("D&type"), dtype_);
    main_->addOption(tr("&Shard size"), shardSize_);
    main_->addOption(QString(), verify_);
}

void ExportForm::preselect(const ExportOptions& usual) {
    const ExportHabits& habits = request_.habits;
    choosePrecision(findDType(&DTypeInfo::name, habits.dtype.toStdString()).value_or(usual.dtype));
    choose(lora_, usual.lora);
    modelFolder_->setChecked(usual.modelFolder);
    const std::string formatName = usual.format.empty() ? habits.format.toStdString() : usual.format;
    const auto format = std::ranges::find(formats_, formatName, &FormatInfo::name);
    if (format != formats_.end()) format_->setCurrentIndex(static_cast<int>(format - formats_.begin()));
    if (!habits.shardSize.isEmpty()) shardSize_->setCurrentText(habits.shardSize);
    verify_->setChecked(habits.verify);
    resume_->setChecked(habits.resume);
    fitDestinationToFormat();
}

ExportHabits ExportForm::habits() const {
    const DType dtype = precision().dtype;
    const bool suitsAnyCheckpoint = choiceIn<State>(state_) <= State::Module && !precision().isFp8();
    const bool isAsTrained = dtype == usualOptions(request_.checkpoint->info(), !selection_.empty()).dtype;
    const QString ofWeights = isAsTrained ? QString() : toQt(nameOf(dtype));
    const FormatInfo& format = formats_[format_->currentIndex()];
    return {suitsAnyCheckpoint ? ofWeights : request_.habits.dtype,
            format.name == kLightningFormat ? request_.habits.format : toQt(format.name),
            shardSize_->isEnabled() ? shardSize_->currentText() : request_.habits.shardSize,
            verify_->isChecked(), resume_->isChecked()};
}

void ExportForm::choosePrecision(DType dtype) {
    const auto* offered = std::ranges::find(kPrecisions, Precision{dtype});
    dtype_->setCurrentIndex(offered != kPrecisions.end() ? static_cast<int>(offered - kPrecisions.begin())
                                                         : 0);
}

void ExportForm::showSizes(const std::map<Precision, int64_t>& bytesAs) {
    const RunFacts& facts = request_.checkpoint->info().facts;
    for (int item = 0; item < dtype_->count(); ++item) {
        const Precision precision = kPrecisions[item];
        QString text = toQt(nameOf(precision));
        if (precision.isFp8()) {
            text += precision == kFp8 ? tr(", for serving, by channel") : tr(", for serving, by 128 × 128");
        } else if (facts.isTrainingState && precision.dtype == facts.precision) {
            text += facts.knowsTraining() ? tr(", as trained") : tr(", as saved");
        }
        if (bytesAs.contains(precision)) text += " · " + toQt(formatBytes(bytesAs.at(precision)));
        dtype_->setItemText(item, text);
    }
}

void ExportForm::fitDestinationToFormat() {
    destination_->followFormat(exportsEach() ? "" : formats_[format_->currentIndex()].fileExtension);
}

/// The destination's name may call for a format, unless one was chosen that no name calls for.
std::optional<FormatInfo> ExportForm::formatByName() const {
    if (!formats_[format_->currentIndex()].fileExtension.empty()) return std::nullopt;
    return formatOfDestination(destination_->path());
}

FormatInfo ExportForm::chosenFormat() const {
    return formatByName().value_or(formats_[precision().isFp8() ? 0 : format_->currentIndex()]);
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

    rare_->addOption(tr("Names"), naming_);
    rare_->addOption(tr("State"), state_);
    rare_->addOption(tr("Tied names"), ties_);
    rare_->addOption(tr("Include"), include_);
    rare_->addOption(tr("Exclude"), exclude_);
    rare_->addOption(tr("Strip prefix"), stripPrefix_);
    for (QCheckBox* box : {excludeFrozen_, allowOverflow_, allowDamage_, resume_})
        rare_->addOption(QString(), box);
}

void ExportForm::offerUnless(QWidget* control, Reasons reasons) {
    const auto* holding = std::ranges::find(reasons, true, &std::pair<bool, QString>::first);
    (main_->has(control) ? main_ : rare_)
        ->withhold(control, holding != reasons.end() ? holding->second : QString());
}

void ExportForm::showWhatApplies() {
    const FormatInfo format = chosenFormat();
    const bool isNamedAsFile = formatByName().has_value();
    const std::pair isOneFile(isNamedAsFile || !format.fileExtension.empty(), tr("The export is one file"));
    const std::pair isForLightning(format.name == kLightningFormat,
                                   tr("Lightning takes the module as it was trained"));
    const std::pair hasNoLora(!choices_.hasLora, tr("The checkpoint has no LoRA"));
    offerUnless(lora_, {hasNoLora, isForLightning});
    const bool isLoraExport = loraMode() != LoraMode::None;
    const std::pair isOfMoments(choiceIn<State>(state_) > State::Module, tr("Adam's state is no model"));
    const std::pair isUnmerged(choices_.hasLora && loraMode() != LoraMode::Merge,
                               tr("Only with LoRA merged into a full model"));

    offerUnless(steps_, {{request_.ticked.steps.size() < 2,
                          tr("One; for several or their mean, tick them under Steps")}});
    offerUnless(model_, {{!selection_.empty(), tr("The selection decides")},
                         {!model_->hasSeveral(), tr("The checkpoint holds one model")}});
    offerUnless(loraAlpha_, {hasNoLora,
                             {!isLoraExport, tr("Only for a merge or an adapter")},
                             {choices_.hasAdapterConfig, tr("Taken from adapter_config.json")}});
    offerUnless(modelFolder_, {isForLightning, isOneFile, isOfMoments, isUnmerged});
    followUsualNaming();
    offerUnless(naming_, {isForLightning,
                          isOfMoments,
                          isUnmerged,
                          {precision().isFp8(), tr("As published, as servers read fp8")},
                          {!isOn(modelFolder_) && !choices_.hasModelConfig,
                           tr("As trained; others need a model folder")}});
    const bool publishes = naming_->isEnabled() && choiceIn<Naming>(naming_) == Naming::Published;
    const bool makesModel = isLoraExport || isOn(modelFolder_) || publishes;
    model_->setMakesModel(makesModel);
    offerUnless(base_, {{!makesModel, tr("Only for a model folder or LoRA")}});
    base_->edit().setPlaceholderText(hintForBase());
    offerUnless(format_, {{isNamedAsFile, tr("%1, by the destination's name").arg(toQt(format.title))},
                          {precision().isFp8(), tr("safetensors, as servers read fp8")}});
    offerUnless(shardSize_, {isOneFile, {loraMode() == LoraMode::Adapter, tr("An adapter is one file")}});
    offerUnless(state_, {{state_->count() == 1, tr("Only the weights were saved")}});
    offerUnless(ties_, {{!choices_.hasTies, tr("Nothing is tied")},
                        {format.canTie, tr("This format keeps them tied")}});
    offerUnless(include_, {{!selection_.empty(), tr("The selection decides")}});
    offerUnless(excludeFrozen_, {{!choices_.hasFrozen, tr("No frozen parameters to leave out")},
                                 {isLoraExport, tr("LoRA decides which frozen parameters are written")}});
    offerUnless(allowOverflow_, {{precision().dtype != DType::F16, tr("Only fp16 has overflow to allow")}});
    const std::string ofSteps = averages() ? suffixOfMean(request_.ticked.steps) : "";
    destination_->followSuffix(ofSteps +
                               suffixFor(chosenOptions(), request_.checkpoint->info(), !selection_.empty()));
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
    if (remedy == Remedy::MergeAdapter && lora_->isEnabled())
        return Shortcut{tr("Merge each step"), {}, [this] { choose(lora_, LoraMode::Merge); }};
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
    ExportOptions options = chosenOptions();
    destination_->refuseOtherHosts();
    if (shardSize_->isEnabled())
        options.maxShardBytes = parseShardSize(shardSize_->currentText().toStdString());
    if (loraAlpha_->isEnabled()) options.loraAlpha = alphaIn(loraAlpha_);
    return options;
}

ExportOptions ExportForm::chosenOptions() const {
    ExportOptions options{.destination = destination_->anchoredPath()};
    options.setPrecision(precision());
    if (format_->isEnabled()) options.format = chosenFormat().name;
    if (ties_->isEnabled()) options.ties = choiceIn<TiePolicy>(ties_);
    options.state = choiceIn<State>(state_);
    options.names = {isOn(excludeFrozen_), wordsIn(include_), wordsIn(exclude_), wordsIn(stripPrefix_)};
    std::ranges::transform(selection_, std::back_inserter(options.names.include), globForName);
    options.model = model_->model();
    if (naming_->isEnabled() && choiceIn<Naming>(naming_) != usualNaming_)
        options.naming = choiceIn<Naming>(naming_);
    options.modelFolder = isOn(modelFolder_);
    options.lora = loraMode();
    if (base_->isEnabled()) options.base = base_->anchoredPath();
    options.overflow = isOn(allowOverflow_) ? OverflowPolicy::Warn : OverflowPolicy::Fail;
    options.verify = isOn(verify_);
    options.allowDamage = isOn(allowDamage_);
    options.resume = isOn(resume_);
    return options;
}

}  // namespace lens::ui
