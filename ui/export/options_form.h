#pragma once

#include <QWidget>
#include <functional>

#include "core/values/export_options.h"
#include "ui/bridge/settings.h"

namespace lens::ui {

/// The left half of the export dialog.
class OptionsForm : public QWidget {
    Q_OBJECT

public:
    /// Throws for a malformed size or number, and for a host that is not the checkpoint's.
    virtual ExportOptions options() const = 0;
    virtual ExportHabits habits() const = 0;
    /// What is to become of the ticked steps, if there are any.
    virtual bool exportsEach() const { return false; }
    virtual bool averages() const { return false; }
    /// Beside each dtype; none removes them.
    virtual void showSizes(const std::map<Precision, int64_t>& /*bytesAs*/) {}

    /// A remedy that is one of the controls.
    struct Shortcut {
        QString title;     // of a button that leads there
        QString question;  // that the control asks; empty once it has an answer
        std::function<void()> follow;
    };
    virtual std::optional<Shortcut> shortcutTo(Remedy /*remedy*/) const { return std::nullopt; }

signals:
    void changed();
};

}  // namespace lens::ui
