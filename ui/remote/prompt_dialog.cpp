#include "ui/remote/prompt_dialog.h"

#include <QDialogButtonBox>
#include <QPushButton>
#include <QRegularExpression>
#include <QVBoxLayout>

#include "ui/widgets/identity.h"
#include "ui/widgets/labels.h"

namespace lens::ui {

PromptDialog::PromptDialog(const QString& machine, const QString& prompt, const QString& hint) {
    // ssh gives no hint with its questions about host keys, which end in these choices.
    const QRegularExpression choices(R"(\s*\(yes/no[^()]*\)([?:])\s*$)");
    const bool isOfHostKey = prompt.contains(choices);
    const bool isYesOrNo = isOfHostKey || hint == "confirm";
    const bool needsNoAnswer = hint == "none";  // as for a touch of a security key

    setWindowTitle(tr("Connecting to %1 — Shardlens").arg(machine));
    setWindowFlag(Qt::WindowStaysOnTopHint);  // behind the window, it would look like a hang
    setWindowIcon(QIcon(":/icons/shardlens.png"));
    auto* layout = new QVBoxLayout(this);
    layout->setSpacing(10);
    layout->setSizeConstraint(QLayout::SetFixedSize);
    layout->addWidget(plainLabel(LabelStyle::Strong, tr("To connect to %1, ssh asks:").arg(machine)));
    QLabel* words = plainLabel(LabelStyle::Normal, QString(prompt).replace(choices, "\\1").trimmed());
    words->setObjectName("prompt");
    words->setFixedWidth(fontMetrics().averageCharWidth() * (isOfHostKey ? 100 : 70));
    layout->addWidget(words);

    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Cancel);
    layout->addWidget(buttons);  // first, as only a dialog's own button can be its default
    QPushButton* cancel = buttons->button(QDialogButtonBox::Cancel);
    cancel->setIcon({});
    if (isYesOrNo) {
        buttons->addButton(isOfHostKey ? tr("Trust this key") : tr("Yes"), QDialogButtonBox::AcceptRole)
            ->setAutoDefault(false);
        cancel->setDefault(true);
        cancel->setFocus();
    } else if (!needsNoAnswer) {
        secret_ = new QLineEdit;
        identify(secret_, "secret", words->text());
        secret_->setEchoMode(QLineEdit::Password);
        layout->insertWidget(layout->indexOf(buttons), secret_);
        layout->insertWidget(layout->indexOf(buttons),
                             plainLabel(LabelStyle::Muted, tr("It goes to ssh alone, and is not stored.")));
        buttons->addButton(tr("Continue"), QDialogButtonBox::AcceptRole)->setDefault(true);
        secret_->setFocus();
    }
    connect(buttons, &QDialogButtonBox::accepted, this, &QDialog::accept);
    connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);
}

}  // namespace lens::ui
