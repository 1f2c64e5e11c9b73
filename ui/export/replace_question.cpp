#include "ui/export/replace_question.h"

#include <QMessageBox>
#include <QPushButton>

namespace lens::ui {

void askToReplaceExport(QWidget* parent, const QString& text, const std::function<void()>& replace) {
    auto* question = new QMessageBox(QMessageBox::Warning, QObject::tr("Replace the earlier export?"), text,
                                     QMessageBox::NoButton, parent);
    question->setDefaultButton(question->addButton(QObject::tr("Keep them"), QMessageBox::RejectRole));
    question->setTextFormat(Qt::PlainText);
    question->setAttribute(Qt::WA_DeleteOnClose);
    QPushButton* button = question->addButton(QObject::tr("Replace"), QMessageBox::DestructiveRole);
    button->setAutoDefault(false);
    button->setObjectName("replace");
    QObject::connect(button, &QPushButton::clicked, parent, replace);
    question->open();
}

}  // namespace lens::ui
