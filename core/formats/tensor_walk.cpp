#include "core/formats/tensor_walk.h"

#include <algorithm>

#include "core/base/limits.h"
#include "core/formats/container.h"

namespace lens {
namespace {

class TensorWalk {
public:
    explicit TensorWalk(const TorchArchive& archive) : archive_(archive) {}

    FoundTensors run(pickle::Value root) {
        if (TorchArchive::isTensor(root)) path_ = "tensor";
        found_.tensors.reserve(root.entries().size());  // exact for a state dict, which is flat
        visit(root);
        return std::move(found_);
    }

private:
    void visit(pickle::Value value) {
        // Shared containers are walked once per path, and so can multiply the work.
        ++visits_;
        if (visits_ > limits::kPickleValues) exceed("values", limits::kPickleValues);
        if (TorchArchive::isTensor(value)) return record(value);
        if (isExtraStateName(path_)) return recordExtraState(value);
        if ((!value.isDict() && !value.isSequence()) || std::ranges::count(open_, value.id()) > 0) return;
        if (std::ssize(open_) >= limits::kNesting) exceed("levels of depth", limits::kNesting);
        open_.push_back(value.id());
        for (const auto& [key, item] : value.entries()) descend(keyText(key), item);
        for (size_t i = 0; i < value.size(); ++i) descend(std::to_string(i), value.at(i));
        open_.pop_back();
    }

    void descend(const std::string& step, pickle::Value value) {
        const size_t parentLength = path_.size();
        const size_t foundBefore = foundSoFar();
        if (open_.size() > 1) path_ += '.';
        path_ += step;
        visit(value);
        if (open_.size() == 1 && foundBefore == foundSoFar()) {
            spendOnName();
            found_.otherValues.push_back(path_);
        }
        path_.resize(parentLength);
    }

    void record(pickle::Value value) {
        if (std::ssize(path_) > limits::kNameBytes) exceed("bytes in a name", limits::kNameBytes);
        ++recorded_;
        if (recorded_ > limits::kTensors) exceed("tensors", limits::kTensors);
        spendOnName();
        try {
            found_.tensors.push_back({path_, *archive_.tensor(value)});
        } catch (const UnsupportedTensor& error) {
            found_.unsupported.push_back({path_, error.what()});
        }
    }

    /// Tensors inside it are no entries of the state dict: under their paths, no model would load them.
    void recordExtraState(pickle::Value value) {
        if (value.isNone()) return;
        spendOnName();
        found_.extraState.push_back(path_);
    }

    size_t foundSoFar() const {
        return found_.tensors.size() + found_.unsupported.size() + found_.extraState.size();
    }

    void spendOnName() {
        nameBytes_ += std::ssize(path_);
        if (nameBytes_ > limits::kPickleBytes) exceed("bytes of names", limits::kPickleBytes);
    }

    [[noreturn]] void exceed(std::string_view what, int64_t limit) const {
        throwCorrupt(*archive_.file(), fmt::format("it is past the limit of {} {}", limit, what));
    }

    const TorchArchive& archive_;
    FoundTensors found_;
    std::string path_;
    std::vector<pickle::NodeId> open_;
    int64_t visits_ = 0;
    int64_t recorded_ = 0;
    int64_t nameBytes_ = 0;
};

}  // namespace

std::string keyText(pickle::Value key) {
    if (const auto text = key.text()) return std::string(text->substr(0, limits::kNameBytes + 1));
    if (const auto integer = key.integer()) return std::to_string(*integer);
    if (const auto number = key.number()) return fmt::format("{:#}", *number);
    if (key.kind() == pickle::Kind::Bool) return key.isTrue() ? "True" : "False";
    return key.isNone() ? "None" : fmt::format("key{}", key.id());
}

bool isExtraStateName(std::string_view name) {
    return name == "_extra_state" || name.ends_with("._extra_state");
}

FoundTensors findTensors(const TorchArchive& archive, pickle::Value root) {
    return TensorWalk(archive).run(root);
}

}  // namespace lens
