#pragma once

#include "core/service/open_checkpoint.h"

namespace lens::ui {

/// A tensor to ask the service about, with what a widget must know of it at once.
struct TensorHandle {
    OpenCheckpointPtr checkpoint;
    TensorKey key;
    TensorForm form;
    OpenCheckpointPtr spelledLike;  // if the key is that checkpoint's name for the tensor
    std::optional<Rounding> rounding;

    TensorRef ref() const {
        return {checkpoint->id(), key, spelledLike ? std::optional(spelledLike->id()) : std::nullopt,
                rounding};
    }
};

/// A tensor, or its difference from another of its shape.
struct ShownTensor {
    TensorHandle tensor;
    std::optional<TensorHandle> minus;

    Service& service() const { return tensor.checkpoint->service(); }
    Subject subject() const { return {tensor.ref(), minus ? std::optional(minus->ref()) : std::nullopt}; }
};

/// The open checkpoint as the pages see it: the answers that they all need, fetched once.
class Document {
public:
    /// For a worker.
    static std::shared_ptr<const Document> load(OpenCheckpointPtr checkpoint, Job& job);

    const OpenCheckpointPtr& checkpoint() const { return checkpoint_; }
    Service& service() const { return checkpoint_->service(); }
    CheckpointId id() const { return checkpoint_->id(); }
    const CheckpointInfo& info() const { return checkpoint_->info(); }

    const std::vector<TensorInfo>& tensors() const { return tensors_; }
    /// Null for an unknown name.
    const TensorInfo* find(const std::string& name) const;
    int numberOf(const TensorInfo& tensor) const { return static_cast<int>(&tensor - tensors_.data()); }
    const std::vector<SharedPair>& declaredPairs() const { return declaredPairs_; }

private:
    OpenCheckpointPtr checkpoint_;
    std::vector<TensorInfo> tensors_;
    std::vector<const TensorInfo*> byName_;
    std::vector<SharedPair> declaredPairs_;
};

using DocumentPtr = std::shared_ptr<const Document>;

}  // namespace lens::ui
