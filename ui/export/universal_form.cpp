#include "ui/export/universal_form.h"

#include "ui/export/option_rows.h"
#include "ui/widgets/labels.h"

namespace lens::ui {

UniversalForm::UniversalForm(const ExportRequest& request)
    : request_(request),
      destination_(new DestinationField(request.checkpoint->sharedService(), request.destination)) {
    destination_->edit().setObjectName("destination");
    verify_->setObjectName("verify");
    verify_->setChecked(request.habits.verify);
    resume_->setChecked(request.habits.resume);

    auto* rows = new OptionRows;
    if (QWidget* where = destination_->where()) rows->addOption(tr("&Where"), where);
    rows->addOption(tr("&Destination"), destination_);
    for (QCheckBox* box : {verify_, excludeFrozen_, allowDamage_, resume_}) {
        rows->addOption(QString(), box);
        connect(box, &QCheckBox::toggled, this, &OptionsForm::changed);
    }
    connect(&destination_->edit(), &QLineEdit::textChanged, this, &OptionsForm::changed);
    if (!request.checkpoint->info().choices.hasFrozen)
        rows->withhold(excludeFrozen_, tr("No frozen parameters to leave out"));

    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(0, 0, 6, 0);
    const QString about =
        tr("It holds each parameter whole, with Adam's state, so you choose the number of "
           "GPUs and the ZeRO stage only when you resume. A Trainer's own files come along.");
    layout->addWidget(plainLabel(LabelStyle::Muted, about));
    layout->addSpacing(6);
    layout->addLayout(rows);
    layout->addStretch();
}

ExportOptions UniversalForm::options() const {
    destination_->refuseOtherHosts();
    return {.destination = destination_->anchoredPath(),
            .format = std::string(kUniversalFormat),
            .names = {.excludeFrozen = excludeFrozen_->isChecked()},
            .verify = verify_->isChecked(),
            .allowDamage = allowDamage_->isChecked(),
            .resume = resume_->isChecked()};
}

ExportHabits UniversalForm::habits() const {
    ExportHabits habits = request_.habits;
    habits.verify = verify_->isChecked();
    habits.resume = resume_->isChecked();
    return habits;
}

std::optional<OptionsForm::Shortcut> UniversalForm::shortcutTo(Remedy remedy) const {
    if (remedy == Remedy::ExcludeFrozen && excludeFrozen_->isEnabled() && !excludeFrozen_->isChecked())
        return Shortcut{excludeFrozen_->text(), {}, [this] { excludeFrozen_->setChecked(true); }};
    return std::nullopt;
}

}  // namespace lens::ui
