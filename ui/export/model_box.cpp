#include "ui/export/model_box.h"

#include <algorithm>

#include "core/base/text.h"
#include "ui/bridge/strings.h"

namespace lens::ui {

ModelBox::ModelBox(std::vector<ModelInfo> models) : models_(std::move(models)) {
    setSizeAdjustPolicy(AdjustToMinimumContentsLengthWithIcon);  // a name may be of any length
    addItem(titleOfNoChoice());
    for (const ModelInfo& model : models_) {
        addItem(
            tr("%1  ·  %2 parameters").arg(toQt(printable(model.name)), toQt(formatCount(model.parameters))));
    }
    setCurrentIndex(usualIndex());
}

bool ModelBox::hasSeveral() const {
    return !std::ranges::all_of(models_, &ModelInfo::isUsual);
}

void ModelBox::setMakesModel(bool makesModel) {
    const bool wasUsual = currentIndex() == usualIndex();
    makesModel_ = makesModel;
    const QSignalBlocker quiet(this);
    setItemText(0, titleOfNoChoice());
    if (wasUsual) setCurrentIndex(usualIndex());
}

std::string ModelBox::model() const {
    return currentIndex() > 0 ? models_[currentIndex() - 1].name : std::string();
}

int ModelBox::usualIndex() const {
    const auto usual = std::ranges::find_if(models_, &ModelInfo::isUsual);
    if (usual == models_.end()) return 0;
    // An export finds a wrapper's only model by itself.
    if (usual->isSubmodule && !(makesModel_ && hasSeveral())) return 0;
    return static_cast<int>(usual - models_.begin()) + 1;
}

QString ModelBox::titleOfNoChoice() const {
    const auto mayBeFound = [](const ModelInfo& model) { return model.isSubmodule || model.isUsual; };
    if (std::ranges::none_of(models_, mayBeFound)) return tr("The trained weights");
    return makesModel_ ? tr("None chosen") : tr("Everything, as saved");
}

}  // namespace lens::ui
