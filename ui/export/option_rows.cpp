#include "ui/export/option_rows.h"

#include "ui/widgets/labels.h"

namespace lens::ui {

void OptionRows::addOption(const QString& title, QWidget* control) {
    auto* label = new QLabel(title);
    label->setBuddy(control->focusProxy() != nullptr ? control->focusProxy() : control);
    label->setMinimumWidth(label->fontMetrics().horizontalAdvance(tr("Model folder")) +
                           6);  // so that two forms line up
    if (!title.isEmpty() && !control->inherits("QCheckBox"))
        control->setAccessibleName(QString(title).remove('&'));
    auto* reason = new ElidedLabel(LabelStyle::Muted);
    reason->hide();
    reasons_[control] = reason;

    auto* field = new QHBoxLayout;
    field->addWidget(control, 1);
    field->addWidget(reason, 1);
    addRow(label, field);
}

void OptionRows::withhold(QWidget* control, const QString& reason) {
    QLabel* label = reasons_[control];
    label->setObjectName(control->objectName() + "Reason");
    label->setText(reason);
    label->setHidden(reason.isEmpty());
    control->setHidden(!reason.isEmpty());
    control->setEnabled(reason.isEmpty());
}

}  // namespace lens::ui
