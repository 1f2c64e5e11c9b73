#pragma once

#include <QFormLayout>
#include <QHash>
#include <QLabel>

namespace lens::ui {

/// A form in which an option that does not apply keeps its row, with the reason in place of its control.
class OptionRows : public QFormLayout {
public:
    /// `title` may be empty for a check box.
    void addOption(const QString& title, QWidget* control);
    bool has(QWidget* control) const { return reasons_.contains(control); }
    /// With no reason, the control is offered. Otherwise it is also disabled, which tells its owner to ignore
    /// it.
    void withhold(QWidget* control, const QString& reason);

private:
    QHash<QWidget*, QLabel*> reasons_;
};

}  // namespace lens::ui
