#include "ui/bridge/document.h"

#include <algorithm>

#include "ui/bridge/release.h"

namespace lens::ui {

DocumentPtr Document::load(OpenCheckpointPtr checkpoint, Job& job) {
    const auto document = std::make_shared<Document>();
    document->checkpoint_ = releasedByWorker(std::move(checkpoint));
    document->tensors_ = document->service().listTensors(document->id(), job);
    document->declaredPairs_ = document->service().declaredPairs(document->id(), job);
    for (const TensorInfo& tensor : document->tensors_) document->byName_.push_back(&tensor);
    std::ranges::sort(document->byName_, {}, &TensorInfo::name);
    return releasedByWorker(document);
}

const TensorInfo* Document::find(const std::string& name) const {
    const auto found = std::ranges::lower_bound(byName_, name, {}, &TensorInfo::name);
    return found != byName_.end() && (*found)->name == name ? *found : nullptr;
}

}  // namespace lens::ui
