#pragma once

#include <QKeyEvent>
#include <QLineEdit>

namespace lens::ui {

/// A field that leaves Ctrl+D, Ctrl+E and Ctrl+K to the menus. A plain one takes them for editing, as Emacs
/// does.
class SearchField : public QLineEdit {
public:
    SearchField() { setClearButtonEnabled(true); }

    bool event(QEvent* event) override {
        if (event->type() == QEvent::ShortcutOverride) {
            const auto& press = static_cast<const QKeyEvent&>(*event);
            const bool isOfMenu =
                press.key() == Qt::Key_D || press.key() == Qt::Key_E || press.key() == Qt::Key_K;
            if (isOfMenu && press.modifiers() == Qt::ControlModifier) return false;
        }
        return QLineEdit::event(event);
    }
};

}  // namespace lens::ui
