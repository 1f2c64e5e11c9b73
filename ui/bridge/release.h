#pragma once

#include <QThreadPool>
#include <memory>

namespace lens::ui {

/// The same object, let go of on a worker. Closing a checkpoint closes files and may free a hundred thousand
/// tensors, and the last to hold it is usually a widget.
template <class Large>
std::shared_ptr<Large> releasedByWorker(std::shared_ptr<Large> object) {
    Large* address = object.get();
    return {address, [object = std::move(object)](Large* /*address*/) mutable {
                QThreadPool::globalInstance()->start([last = std::move(object)] {});
            }};
}

}  // namespace lens::ui
