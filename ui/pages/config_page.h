#pragma once

#include <QPlainTextEdit>

#include "core/model/checkpoint.h"

namespace lens::ui {

/// The DeepSpeed config and the client state that were saved with the checkpoint.
class ConfigPage : public QWidget {
public:
    ConfigPage();

    void showCheckpoint(const Checkpoint& checkpoint);

private:
    QPlainTextEdit* config_ = new QPlainTextEdit;
    QPlainTextEdit* clientState_ = new QPlainTextEdit;
};

}  // namespace lens::ui
