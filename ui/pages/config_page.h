#pragma once

#include <QPlainTextEdit>

#include "core/values/run.h"

namespace lens::ui {

/// The DeepSpeed config and the client state that were saved with the checkpoint.
class ConfigPage : public QWidget {
public:
    ConfigPage();

    void showFacts(const RunFacts& facts);

private:
    QPlainTextEdit* config_ = new QPlainTextEdit;
    QPlainTextEdit* clientState_ = new QPlainTextEdit;
};

}  // namespace lens::ui
