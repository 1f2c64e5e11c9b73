#include "ui/shards/shards_page.h"

#include <QStandardItemModel>
#include <QVBoxLayout>
#include <map>

#include "core/base/text.h"
#include "ui/bridge/strings.h"
#include "ui/widgets/identity.h"
#include "ui/widgets/theme.h"

namespace lens::ui {
namespace {

std::map<Split, int64_t> elementsBySplit(const std::vector<ShardBar>& bars) {
    std::map<Split, int64_t> elements;
    for (const ShardBar& bar : bars) {
        for (const ShardBar::Segment& segment : bar.segments) elements[segment.split] += segment.elements;
    }
    return elements;
}

QString summaryOfBars(const std::vector<ShardBar>& bars) {
    const QStringList ways{ShardsPage::tr("%1 in whole tensors"), ShardsPage::tr("%1 in flat pieces"),
                           ShardsPage::tr("%1 split by rows"), ShardsPage::tr("%1 split by columns"),
                           ShardsPage::tr("%1 in replicas")};
    QStringList parts;
    for (const auto& [split, elements] : elementsBySplit(bars))
        parts << ways[static_cast<int>(split)].arg(toQt(formatCount(elements)));
    int64_t padding = 0;
    for (const ShardBar& bar : bars) padding += bar.padding;
    parts << (padding > 0 ? ShardsPage::tr("%1 of padding").arg(toQt(formatCount(padding)))
                          : ShardsPage::tr("no padding"));

    QString text = ShardsPage::tr("Elements of weights: %1.").arg(parts.join(", "));
    const auto troubled =
        std::ranges::count_if(bars, [](const ShardBar& bar) { return !bar.trouble.empty(); });
    if (troubled > 0) text += ShardsPage::tr(" Missing or damaged: %1 of %2.").arg(troubled).arg(bars.size());
    return text;
}

}  // namespace

ShardsPage::ShardsPage() {
    identify(coloring_, "shardColoring", tr("Colour by"));
    identify(chart_, "shardChart", tr("The weights that each rank holds"));
    summary_->setObjectName("shardSummary");
    underChart_->setObjectName("underShards");
    key_->setTextFormat(Qt::RichText);
    key_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    coloring_->addItems({tr("Tensor"), tr("Kind of split"), tr("Expert")});

    auto* label = new QLabel(tr("&Colour by"));
    label->setBuddy(coloring_);
    auto* controls = new QHBoxLayout;
    controls->addWidget(label);
    controls->addWidget(coloring_);
    controls->addWidget(key_, 1);
    auto* layout = new QVBoxLayout(this);
    layout->addLayout(controls);
    layout->addWidget(summary_);
    layout->addWidget(chart_, 1);
    layout->addWidget(underChart_);

    connect(coloring_, &QComboBox::currentIndexChanged, this, [this](int index) {
        chart_->setColoring(static_cast<ShardChart::Coloring>(index));
        showKey();
    });
    connect(chart_, &Canvas::hovered, this, &ShardsPage::showUnderChart);
    connect(chart_, &Canvas::tensorActivated, this, &ShardsPage::tensorActivated);
    connect(chart_, &Canvas::tensorChosen, this,
            [this](int tensor) { emit tensorChosen(readings_->document->tensors()[tensor].name); });
    connect(&mapper_, &JobRunner::failed, this,
            [this](const Finding& fault) { summary_->setText(toQt(fault.message)); });
}

void ShardsPage::showReadings(ReadingsPtr readings) {
    const bool isOfAnother = !readings_ || readings_->document != readings->document;
    if (isOfAnother) {
        mapper_.abandon();
        chart_->showPicture({});
        select(nullptr);
    }
    // Only a check can find more damage.
    isStale_ = isStale_ || isOfAnother || readings->depth == Readings::Depth::Checked;
    readings_ = std::move(readings);
    if (isVisible()) refresh();
}

void ShardsPage::select(const TensorInfo* tensor) {
    const TensorInfo* owner =
        tensor != nullptr && tensor->isAlias() ? readings_->document->find(tensor->owner) : tensor;
    chart_->select(owner != nullptr ? readings_->document->numberOf(*owner) : -1);
    showUnderChart({});
}

void ShardsPage::showEvent(QShowEvent* /*event*/) {
    refresh();
}

void ShardsPage::refresh() {
    if (!std::exchange(isStale_, false)) return;
    summary_->setText(tr("Mapping the ranks…"));
    mapper_.run([readings = readings_](
                    Job& job) { return ShardPicture::of(readings->document, readings->findings, job); },
                [this](ShardPicture picture) { showPicture(std::move(picture)); });
}

void ShardsPage::showPicture(ShardPicture picture) {
    summary_->setText(summaryOfBars(picture.bars));
    constexpr int kByExpert = static_cast<int>(ShardChart::Coloring::ByExpert);
    qobject_cast<QStandardItemModel*>(coloring_->model())->item(kByExpert)->setEnabled(picture.hasExperts);
    if (!picture.hasExperts && coloring_->currentIndex() == kByExpert) coloring_->setCurrentIndex(0);
    chart_->showPicture(std::move(picture));
    showKey();
    showUnderChart({});
}

void ShardsPage::showKey() {
    QStringList entries;
    const auto add = [&entries](const QColor& color, const QString& text) {
        entries << QString("<span style='color:%1'>■</span> %2").arg(color.name(), text);
    };
    const auto coloring = static_cast<ShardChart::Coloring>(coloring_->currentIndex());
    if (coloring == ShardChart::Coloring::BySplit) {
        for (const auto& [split, elements] : elementsBySplit(chart_->picture().bars))
            add(ShardChart::colorOf(split), nameOfSplit(split));
    } else if (coloring == ShardChart::Coloring::ByExpert) {
        for (const int expert : {0, 1}) add(categoryColor(expert), tr("expert %1").arg(expert));
        entries << tr("and so on");
        add(ShardChart::colorOfRest(palette()), tr("no expert"));
    }
    if (std::ranges::any_of(chart_->picture().bars, [](const ShardBar& bar) { return bar.padding > 0; }))
        entries << tr("▒ padding");
    key_->setText("&nbsp;" + entries.join("&nbsp;&nbsp; "));
}

void ShardsPage::showUnderChart(const QString& hover) {
    underChart_->setText(hover.isEmpty() ? chart_->describeSelection() : hover);
}

}  // namespace lens::ui
