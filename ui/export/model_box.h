#pragma once

#include <QComboBox>

#include "core/values/checkpoint_info.h"

namespace lens::ui {

/// Chooses one of a checkpoint's models, or leaves the choice to the export.
class ModelBox : public QComboBox {
    Q_OBJECT

public:
    explicit ModelBox(std::vector<ModelInfo> models);

    /// Whether there is anything to choose but the usual model.
    bool hasSeveral() const;
    /// A library loads one model, while bare weights may be a whole wrapper's. Moves on to what is usual for
    /// that kind of export, unless the user has chosen something else.
    void setMakesModel(bool makesModel);
    /// For `ExportOptions::model`.
    std::string model() const;

private:
    int usualIndex() const;
    QString titleOfNoChoice() const;

    std::vector<ModelInfo> models_;  // the box's items, after the first
    bool makesModel_ = false;
};

}  // namespace lens::ui
