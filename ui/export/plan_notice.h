#pragma once

#include "core/values/export_report.h"
#include "ui/export/options_form.h"
#include "ui/widgets/notice.h"

namespace lens::ui {

/// What the user should know or answer before an export, with a button for each remedy that the form has.
class PlanNotice : public Notice {
    Q_OBJECT

public:
    explicit PlanNotice(const OptionsForm& form) : form_(form) {}

    /// Hides if there is nothing to tell.
    void showFindings(const ExportPreview& preview, const Findings& discoveries);
    void showFault(const Finding& fault);

private:
    /// Those of the findings' remedies that get a button, each once.
    std::vector<Remedy> withShortcuts(const Findings& findings) const;
    void addShortcuts(const std::vector<Remedy>& remedies);

    const OptionsForm& form_;
};

}  // namespace lens::ui
