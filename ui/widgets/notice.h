#pragma once

#include <QFrame>
#include <QHBoxLayout>
#include <QLabel>
#include <QPushButton>
#include <functional>

#include "core/base/finding.h"

namespace lens::ui {

/// A tinted box with a headline, a message and buttons: a finding, a verdict, or how a job ended.
class Notice : public QFrame {
public:
    enum class Tone { Good, Note, Warning, Error };

    Notice();

    static Tone toneOf(Severity severity);
    static QColor colorOf(Tone tone);

    /// Shows the notice, and removes its earlier buttons.
    void present(Tone tone, const QString& headline, const QString& message = {});
    QPushButton* addButton(const QString& text, const std::function<void()>& action);
    void addControl(QWidget* control);
    void addDismissButton();
    /// A longer message then scrolls, and does not push the rest of the window away.
    void limitToLines(int lines);

    Tone tone() const { return tone_; }
    QString text() const { return headline_->text() + '\n' + message_->text(); }

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    Tone tone_ = Tone::Note;
    QLabel* headline_;
    QLabel* message_;
    QWidget* messageBox_ = message_;
    QVBoxLayout* texts_ = new QVBoxLayout;
    QHBoxLayout* buttons_ = new QHBoxLayout;
};

}  // namespace lens::ui
