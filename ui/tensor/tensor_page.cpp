#include "ui/tensor/tensor_page.h"

#include <QMenu>
#include <QPushButton>
#include <QVBoxLayout>

#include "core/base/text.h"
#include "ui/bridge/remedies.h"
#include "ui/bridge/strings.h"
#include "ui/widgets/identity.h"

namespace lens::ui {
namespace {

QString titleOfState(const TensorInfo& tensor, State state) {
    switch (state) {
        case State::Weights:
            return tensor.isMaster ? TensorPage::tr("Master weights") : TensorPage::tr("Weights");
        case State::Module: return TensorPage::tr("%1 copy").arg(toQt(nameOf(tensor.formOf(state).dtype)));
        default: return TensorPage::tr("Adam's %1").arg(toQt(nameOf(state)));
    }
}

const Finding* firstFindingOfFile(const Findings& findings) {
    const auto found =
        std::ranges::find_if(findings, [](const Finding& finding) { return !finding.file.empty(); });
    return found != findings.end() ? &*found : nullptr;
}

}  // namespace

TensorPage::TensorPage() {
    name_->setObjectName("tensorName");
    trouble_->setObjectName("trouble");
    trouble_->limitToLines(3);
    for (QWidget* panel : std::initializer_list<QWidget*>{picture_, values_, spectrum_})
        panels_->addWidget(panel);

    auto* layout = new QVBoxLayout(this);
    layout->addWidget(name_);
    layout->addLayout(buildHeading());
    layout->addWidget(trouble_);
    layout->addLayout(buildControls());
    layout->addWidget(panels_, 1);
    showTensor(nullptr);
}

QLayout* TensorPage::buildHeading() {
    identify(rounding_, "rounding", tr("As saved, or as an export would round it"));
    rounding_->addItem(tr("As saved"));
    for (const Precision precision : kPrecisions)
        rounding_->addItem(tr("As exported in %1").arg(toQt(nameOf(precision))));
    difference_->setObjectName("roundingDifference");
    difference_->setToolTip(tr("What the rounding adds to each weight"));
    connect(rounding_, &QComboBox::currentIndexChanged, this, &TensorPage::showState);
    connect(difference_, &QCheckBox::toggled, this, &TensorPage::showState);

    auto* heading = new QHBoxLayout;
    heading->addWidget(facts_, 1);
    heading->addWidget(rounding_);
    heading->addWidget(difference_);
    return heading;
}

QLayout* TensorPage::buildControls() {
    identify(state_, "state", tr("Which of the tensor's states"));
    state_->setSizeAdjustPolicy(QComboBox::AdjustToContents);
    connect(state_, &QComboBox::currentIndexChanged, this, [this] {
        preferredState_ = static_cast<State>(state_->currentData().toInt());
        showState();
    });

    identify(views_, "views", tr("View"));
    views_->setDrawBase(false);
    for (const QString& title : {tr("&Picture"), tr("V&alues"), tr("&Singular values")})
        views_->addTab(title);
    connect(views_, &QTabBar::currentChanged, this, &TensorPage::showView);

    copyPython_->setObjectName("copyTensorAsPython");
    connect(copyPython_, &QPushButton::clicked, this, [this] {
        if (const std::optional<TensorHandle> shown = shownTensor()) emit pythonWanted(shown->key);
    });

    save_->setMenu(new QMenu(save_));
    save_->menu()->addAction(tr("The picture…"), this, [this] {
        (panels_->currentWidget() == spectrum_ ? spectrum_->plot() : picture_->picture()).askToSave();
    });
    QAction* histogram =
        save_->menu()->addAction(tr("The histogram…"), &picture_->histogram(), &Plot::askToSave);
    connect(save_->menu(), &QMenu::aboutToShow, this,
            [this, histogram] { histogram->setEnabled(panels_->currentWidget() == picture_); });

    auto* controls = new QHBoxLayout;
    controls->addWidget(views_);
    controls->addStretch();
    controls->addWidget(state_);
    controls->addWidget(copyPython_);
    controls->addWidget(save_);
    return controls;
}

void TensorPage::showReadings(ReadingsPtr readings) {
    const bool isOfAnother = !readings_ || readings_->document != readings->document;
    readings_ = std::move(readings);
    if (isOfAnother) return showTensor(nullptr);
    showTrouble();
}

void TensorPage::showTensor(const TensorInfo* tensor) {
    tensor_ = tensor;
    name_->setText(tensor != nullptr ? toQt(tensor->name) : tr("Choose a tensor in the tree"));
    const QSignalBlocker quiet(state_);
    state_->clear();
    for (const State state : kStates) {
        if (tensor == nullptr || !tensor->has(state)) continue;
        state_->addItem(titleOfState(*tensor, state), static_cast<int>(state));
    }
    state_->setCurrentIndex(std::max(state_->findData(static_cast<int>(preferredState_)), 0));
    state_->setEnabled(state_->count() > 1);
    showState();
}

std::optional<TensorHandle> TensorPage::shownTensor() const {
    if (tensor_ == nullptr) return std::nullopt;
    const auto state = static_cast<State>(state_->currentData().toInt());
    TensorHandle shown{readings_->document->checkpoint(), {tensor_->name, state}, tensor_->formOf(state)};
    if (rounding_->isEnabled() && rounding_->currentIndex() > 0)
        shown.rounding = {kPrecisions[rounding_->currentIndex() - 1], difference_->isChecked()};
    return shown;
}

void TensorPage::showState() {
    const bool showsWeights = tensor_ != nullptr && state_->currentIndex() == 0;
    rounding_->setEnabled(showsWeights && isCastable(tensor_->dtype(), tensor_->isQuantized));
    const std::optional<TensorHandle> shown = shownTensor();
    difference_->setEnabled(shown && shown->rounding);
    copyPython_->setEnabled(shown && !shown->rounding);
    facts_->clear();
    if (shown) {
        std::vector<std::string> facts{formatShape(shown->form.shape), std::string(nameOf(shown->form.dtype)),
                                       plural(shown->form.count(), "element")};
        for (const std::string& mark : tensor_->marksInFull()) facts.push_back(mark);
        facts_->setText(toQt(separatedBy(facts, " · ")));
    }
    showTrouble();
    showView();
}

void TensorPage::showTrouble() {
    const std::optional<TensorHandle> shown = shownTensor();
    if (!shown) return trouble_->hide();
    const Finding* finding = readings_->troubleOf(readings_->document->numberOf(*tensor_));
    // Findings name the tensors whose weights are lost, but not those that lost only another state.
    if (finding == nullptr && shown->form.isLost) finding = firstFindingOfFile(readings_->findings);
    if (finding == nullptr) return trouble_->hide();

    QString headline = tensor_->isLost() || shown->form.isLost ? tr("Its data is lost") : wordFor(*finding);
    headline[0] = headline[0].toUpper();
    trouble_->present(Notice::toneOf(finding->severity), headline, messageWithControls(*finding));
}

void TensorPage::showView() {
    panels_->setCurrentIndex(views_->currentIndex());
    isViewStale_ = !isVisible();
    const std::optional<TensorHandle> tensor = isViewStale_ ? std::nullopt : shownTensor();
    const auto ifInView = [&](const QWidget* panel) {
        return tensor && panels_->currentWidget() == panel ? std::optional(ShownTensor{*tensor})
                                                           : std::nullopt;
    };
    picture_->showTensor(ifInView(picture_) ? tensor : std::nullopt);
    values_->showTensor(ifInView(values_));
    spectrum_->showTensor(ifInView(spectrum_));
    save_->setEnabled(tensor && !ifInView(values_));
}

void TensorPage::showEvent(QShowEvent* /*event*/) {
    if (isViewStale_) showView();
}

}  // namespace lens::ui
