#include "ui/pages/statistics_panel.h"

#include <QFormLayout>

#include "core/base/text.h"
#include "ui/bridge/strings.h"
#include "ui/widgets/labels.h"

namespace lens::ui {

StatisticsPanel::StatisticsPanel() : status_(plainLabel(LabelStyle::Strong)) {
    auto* form = new QFormLayout(this);
    form->setContentsMargins(8, 2, 0, 0);
    form->setVerticalSpacing(4);
    form->addRow(status_);
    status_->setObjectName("statisticsStatus");
    for (const QString& name :
         {tr("Min"), tr("Max"), tr("Mean"), tr("Deviation"), tr("Norm"), tr("Zeros"), tr("NaN"), tr("Inf")}) {
        QLabel* title = plainLabel(LabelStyle::Muted, name);
        title->setWordWrap(false);
        title->setMinimumWidth(0);
        values_.push_back(plainLabel());
        values_.back()->setObjectName(name);
        values_.back()->setAlignment(Qt::AlignRight);
        form->addRow(title, values_.back());
    }
    setFixedWidth(fontMetrics().horizontalAdvance("Deviation      -0.000000000e-00"));
}

void StatisticsPanel::showStatus(const QString& status) {
    status_->setText(status);
    for (QLabel* value : values_) value->setText("–");
}

void StatisticsPanel::showStatistics(const Statistics& statistics, bool isSampled) {
    const QString exact = statistics.census.nonFinite() > 0 ? tr("Exact, of finite values") : tr("Exact");
    showStatus(isSampled ? tr("Sampled…") : exact);
    const Moments& finite = statistics.finite;
    const std::array reals{finite.min, finite.max, finite.mean, finite.deviation(), finite.norm()};
    const std::array counts{statistics.census.zeros, statistics.census.nans, statistics.census.infinities};
    // A sample says little of sums and counts.
    for (size_t i = 0; finite.count > 0 && i < reals.size() - (isSampled ? 1 : 0); ++i)
        values_[i]->setText((isSampled ? "≈ " : "") + formatValue(reals[i], isSampled ? 3 : 7));
    for (size_t i = 0; !isSampled && i < counts.size(); ++i)
        values_[reals.size() + i]->setText(toQt(formatExact(counts[i])));
}

}  // namespace lens::ui
