#include "ui/tensor/statistics_panel.h"

#include <QGridLayout>

#include "core/base/text.h"
#include "ui/bridge/strings.h"
#include "ui/widgets/labels.h"

namespace lens::ui {

StatisticsPanel::StatisticsPanel() : status_(plainLabel(LabelStyle::Strong)) {
    constexpr int kRows = 4;
    auto* grid = new QGridLayout(this);
    grid->setContentsMargins(8, 2, 0, 0);
    grid->setVerticalSpacing(4);
    grid->setHorizontalSpacing(8);
    grid->addWidget(status_, 0, 0, 1, 5);
    status_->setObjectName("statisticsStatus");
    for (const QString& name :
         {tr("Min"), tr("Max"), tr("Mean"), tr("Deviation"), tr("Norm"), tr("Zeros"), tr("NaN"), tr("Inf")}) {
        QLabel* title = plainLabel(LabelStyle::Muted, name);
        title->setWordWrap(false);
        title->setMinimumWidth(0);
        const int row = 1 + static_cast<int>(values_.size()) % kRows;
        const int column = 3 * (static_cast<int>(values_.size()) / kRows);
        QLabel* value = values_.emplace_back(plainLabel());
        value->setObjectName(name);
        value->setAlignment(Qt::AlignRight | Qt::AlignVCenter);
        value->setWordWrap(false);
        value->setFixedWidth(
            fontMetrics().horizontalAdvance(column == 0 ? "-0.000000e-00 " : "000,000,000 "));
        grid->addWidget(title, row, column);
        grid->addWidget(value, row, column + 1);
    }
    grid->setColumnMinimumWidth(2, 8);
    grid->setRowStretch(kRows + 1, 1);
    setSizePolicy(QSizePolicy::Fixed, QSizePolicy::Preferred);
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
