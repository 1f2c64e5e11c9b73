#pragma once

#include <QDialog>
#include <QLineEdit>

namespace lens::ui {

/// One of ssh's prompts, in its own words. It runs in a process of its own, so the window never sees a
/// secret.
class PromptDialog : public QDialog {
public:
    /// `hint` is ssh's SSH_ASKPASS_PROMPT.
    PromptDialog(const QString& machine, const QString& prompt, const QString& hint);

    /// For ssh, once it was accepted.
    QString answer() const { return secret_ != nullptr ? secret_->text() : "yes"; }

private:
    QLineEdit* secret_ = nullptr;
};

}  // namespace lens::ui
