#include "ui/export/export_form.h"

#include <QDir>
#include <QFileDialog>
#include <QPushButton>
#include <QToolButton>

#include "core/service/formats.h"
#include "ui/bridge/strings.h"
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

fs::path pathIn(const QLineEdit* edit) {
    const QString text = edit->text().trimmed();
    return toPath(text == "~" || text.startsWith("~/") ? QDir::homePath() + text.mid(1) : text);
}

}  // namespace

ExportForm::ExportForm(const CheckpointInfo& checkpoint, std::vector<std::string> selection,
                       const QString& destination)
    : selection_(std::move(selection)), choices_(checkpoint.choices) {
    destination_->setText(destination);
    baseRow_ = withBrowseButton(base_, tr("The base model's folder"));
    base_->setPlaceholderText(choices_.hasLora ? tr("Only if the checkpoint lacks the frozen weights")
                                               : tr("A folder with the config or tokenizer"));
    addMainRows(checkpoint.facts);
    addRareRows();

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
    layout->setContentsMargins(0, 0, 0, 0);
    layout->addLayout(main_);
    layout->addWidget(more);
    layout->addWidget(rare);
    layout->addStretch();
    rare->hide();
    connect(more, &QToolButton::toggled, this, [more, rare](bool isOpen) {
        more->setArrowType(isOpen ? Qt::DownArrow : Qt::RightArrow);
        rare->setVisible(isOpen);
    });

    const std::initializer_list<std::pair<QObject*, const char*>> names{{destination_, "destination"},
                                                                        {lora_, "lora"},
                                                                        {base_, "base"},
                                                                        {dtype_, "dtype"},
                                                                        {format_, "format"},
                                                                        {shardSize_, "shardSize"},
                                                                        {modelFolder_, "modelFolder"},
                                                                        {verify_, "verify"},
                                                                        {allowDamage_, "allowDamage"},
                                                                        {include_, "include"},
                                                                        {stripPrefix_, "stripPrefix"},
                                                                        {more, "more"}};
    for (const auto& [control, name] : names) control->setObjectName(name);
    for (const QLineEdit* edit : findChildren<QLineEdit*>())
        connect(edit, &QLineEdit::textChanged, this, &ExportForm::showWhatApplies);
    for (const QComboBox* box : findChildren<QComboBox*>())
        connect(box, &QComboBox::currentIndexChanged, this, &ExportForm::showWhatApplies);
    for (const QCheckBox* box : findChildren<QCheckBox*>())
        connect(box, &QCheckBox::toggled, this, &ExportForm::showWhatApplies);
    showWhatApplies();
}

void ExportForm::addMainRows(const RunFacts& facts) {
    addChoice(lora_, tr("Merged into a full model"), LoraMode::Merge);
    addChoice(lora_, tr("The adapter alone"), LoraMode::Adapter);
    addChoice(lora_, tr("Every tensor, as trained"), LoraMode::None);
    lora_->setCurrentIndex(lora_->findData(static_cast<int>(usualLoraMode())));

    for (const DType dtype : kOutputDTypes) {
        const bool isAsTrained = facts.isTrainingState && dtype == facts.precision;
        addChoice(dtype_, toQt(nameOf(dtype)) + (isAsTrained ? tr(", as trained") : QString()), dtype);
    }
    dtype_->setCurrentIndex(
        std::max(dtype_->findData(static_cast<int>(facts.precision.value_or(DType::F32))), 0));
    for (const FormatInfo& format : exportFormats()) format_->addItem(toQt(format.title));
    shardSize_->setEditable(true);
    shardSize_->addItems({"5GB", "2GB", "10GB", "50GB", "none"});
    modelFolder_->setChecked(selection_.empty());

    if (!selection_.empty())
        main_->addRow(tr("Tensors"),
                      plainLabel(LabelStyle::Strong, tr("Only the %1 selected").arg(selection_.size())));
    main_->addRow(tr("&Destination"), withBrowseButton(destination_, tr("Export to")));
    main_->addRow(tr("&LoRA"), lora_);
    (choices_.hasLora ? main_ : rare_)->addRow(tr("Base model"), baseRow_);
    main_->addRow(tr("D&type"), dtype_);
    main_->addRow(tr("&Format"), format_);
    main_->addRow(tr("&Shard size"), shardSize_);
    main_->addRow(tr("Model folder"), modelFolder_);
    main_->addRow(QString(), verify_);
}

LoraMode ExportForm::usualLoraMode() const {
    if (!choices_.hasLora || !selection_.empty()) return LoraMode::None;
    return choices_.hasLoraBase ? LoraMode::Merge : LoraMode::Adapter;
}

FormatInfo ExportForm::chosenFormat() const {
    return formatOfDestination(pathIn(destination_)).value_or(exportFormats()[format_->currentIndex()]);
}

void ExportForm::addRareRows() {
    const QStringList titles{tr("The most precise weights"), tr("Their 16-bit copy"), tr("Adam's exp_avg"),
                             tr("Adam's exp_avg_sq")};
    for (const State state : choices_.states) addChoice(state_, titles[static_cast<int>(state)], state);
    addChoice(ties_, tr("Drop only a head that config.json ties"), TiePolicy::Auto);
    addChoice(ties_, tr("Write each name's own copy"), TiePolicy::Copy);
    addChoice(ties_, tr("Keep one name of each"), TiePolicy::Drop);
    include_->setPlaceholderText(tr("Such as *.layers.0.*"));
    exclude_->setPlaceholderText(tr("Such as *.bias"));
    stripPrefix_->setPlaceholderText(tr("Such as model."));

    rare_->addRow(tr("State"), state_);
    rare_->addRow(tr("Tied names"), ties_);
    rare_->addRow(tr("Include"), include_);
    rare_->addRow(tr("Exclude"), exclude_);
    rare_->addRow(tr("Strip prefix"), stripPrefix_);
    for (QCheckBox* box : {excludeFrozen_, allowOverflow_, allowDamage_, resume_})
        rare_->addRow(QString(), box);
}

QWidget* ExportForm::withBrowseButton(QLineEdit* edit, const QString& title) {
    auto* browse = new QPushButton(tr("Browse…"));
    browse->setAutoDefault(false);
    connect(browse, &QPushButton::clicked, this, [this, edit, title] {
        const QString folder = QFileDialog::getExistingDirectory(this, title, edit->text());
        if (!folder.isEmpty()) edit->setText(folder);
    });
    auto* row = new QWidget;
    auto* layout = new QHBoxLayout(row);
    layout->setContentsMargins(0, 0, 0, 0);
    layout->addWidget(edit);
    layout->addWidget(browse);
    row->setFocusProxy(edit);
    return row;
}

void ExportForm::showWhatApplies() {
    const bool isFolder = !formatOfDestination(pathIn(destination_));
    const bool isModel = choiceIn<State>(state_) <= State::Module && loraMode() != LoraMode::Adapter &&
                         (!choices_.hasLora || loraMode() == LoraMode::Merge);
    const auto offer = [](QFormLayout* form, QWidget* control, bool applies) {
        form->setRowVisible(control, applies);
        control->setEnabled(applies);  // which is how `options` knows to ignore it
    };
    offer(main_, lora_, choices_.hasLora);
    offer(choices_.hasLora ? main_ : rare_, baseRow_, !choices_.hasLora || loraMode() == LoraMode::Merge);
    offer(main_, format_, isFolder);
    offer(main_, shardSize_, isFolder && loraMode() != LoraMode::Adapter);
    offer(main_, modelFolder_, isFolder && isModel && (choices_.hasModelConfig || !base_->text().isEmpty()));
    offer(rare_, state_, state_->count() > 1);
    offer(rare_, ties_, choices_.hasTies && !chosenFormat().canTie);
    offer(rare_, include_, selection_.empty());
    offer(rare_, excludeFrozen_, choices_.hasFrozen && loraMode() == LoraMode::None);
    offer(rare_, allowOverflow_, choiceIn<DType>(dtype_) == DType::F16);
    emit changed();
}

ExportOptions ExportForm::options() const {
    const auto isOn = [](const QCheckBox* box) { return box->isEnabled() && box->isChecked(); };
    ExportOptions options{.destination = pathIn(destination_), .dtype = choiceIn<DType>(dtype_)};
    if (format_->isEnabled()) options.format = chosenFormat().name;
    if (shardSize_->isEnabled())
        options.maxShardBytes = parseShardSize(shardSize_->currentText().toStdString());
    if (ties_->isEnabled()) options.ties = choiceIn<TiePolicy>(ties_);
    options.state = choiceIn<State>(state_);
    options.names = {isOn(excludeFrozen_), wordsIn(include_), wordsIn(exclude_), wordsIn(stripPrefix_)};
    std::ranges::transform(selection_, std::back_inserter(options.names.include), globForName);
    options.modelFolder = isOn(modelFolder_);
    options.lora = loraMode();
    if (options.modelFolder || options.lora == LoraMode::Merge) options.base = pathIn(base_);
    options.overflow = isOn(allowOverflow_) ? OverflowPolicy::Warn : OverflowPolicy::Fail;
    options.verify = isOn(verify_);
    options.allowDamage = isOn(allowDamage_);
    options.resume = isOn(resume_);
    return options;
}

}  // namespace lens::ui
