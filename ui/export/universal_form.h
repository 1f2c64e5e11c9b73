#pragma once

#include <QCheckBox>

#include "ui/export/destination_field.h"
#include "ui/export/export_request.h"
#include "ui/export/options_form.h"

namespace lens::ui {

/// The few options of a universal checkpoint, under a word on what it is.
class UniversalForm : public OptionsForm {
    Q_OBJECT

public:
    /// The request must outlive it.
    explicit UniversalForm(const ExportRequest& request);

    ExportOptions options() const override;
    ExportHabits habits() const override;
    std::optional<Shortcut> shortcutTo(Remedy remedy) const override;

private:
    const ExportRequest& request_;
    DestinationField* destination_;
    QCheckBox* verify_ = new QCheckBox(tr("Verify in full, and read the output back"));
    QCheckBox* excludeFrozen_ = new QCheckBox(tr("Leave out frozen parameters"));
    QCheckBox* allowDamage_ = new QCheckBox(tr("Export even if damaged"));
    QCheckBox* resume_ = new QCheckBox(tr("Keep finished files if interrupted"));
};

}  // namespace lens::ui
