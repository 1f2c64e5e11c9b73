#include "ui/tensor/spectrum_panel.h"

#include <QVBoxLayout>

#include "ui/bridge/strings.h"
#include "ui/widgets/identity.h"

namespace lens::ui {

SpectrumPanel::SpectrumPanel() {
    identify(plot_, "spectrum", tr("Singular values"));
    summary_->setObjectName("spectrumSummary");
    plot_->xAxis->setLabel(tr("singular values, largest first"));
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(0, 0, 0, 0);
    layout->addWidget(plot_, 1);
    layout->addWidget(summary_);
    layout->addWidget(progress_);

    connect(&finder_, &JobRunner::failed, this, [this](const Finding& fault) {
        plot_->setMessage(tr("No singular values"));
        summary_->setText(toQt(fault.message));
    });
    connect(&finder_, &JobRunner::cancelled, this, [this] { plot_->setMessage(tr("Cancelled")); });
}

void SpectrumPanel::showTensor(const std::optional<ShownTensor>& shown) {
    finder_.abandon();
    progress_->hide();
    summary_->clear();
    plot_->showBars({});
    if (!shown) return;
    plot_->setOrigin(Plot::Origin::of(*shown));
    plot_->setMessage(tr("Computing…"));
    progress_->begin(tr("Finding singular values"));
    finder_.run([shown = *shown](Job& job) { return shown.service().singularValues(shown.subject(), job); },
                [this](const SingularValues& found) { showSpectrum(found); });
}

void SpectrumPanel::showSpectrum(const SingularValues& found) {
    progress_->hide();
    if (found.norm == 0) return plot_->setMessage(tr("All zero"));
    std::vector<BarPlot::Bar> bars;
    double squares = 0;
    for (const double value : found.values) {
        bars.push_back({value, QString::number(bars.size() + 1), formatValue(value)});
        squares += value * value;
    }
    plot_->showBars(std::move(bars));

    const auto percentOf = [&found](double squared) {
        return formatValue(100 * squared / (found.norm * found.norm), 3);
    };
    const double largest = found.values[0];
    QString text =
        tr("The largest is %1, and makes up %2 % of the squared norm; these %3 together make up %4 %.")
            .arg(formatValue(largest), percentOf(largest * largest), QString::number(found.values.size()),
                 percentOf(squares));
    if (!found.isSettled) text += tr(" They are estimates: the true values may be a little larger.");
    summary_->setText(text);
}

}  // namespace lens::ui
