#include "core/layouts/torch/rank_file.h"

#include "core/base/limits.h"
#include "core/formats/tensor_walk.h"

namespace lens::torch {
namespace {

class StateDictWalk {
public:
    explicit StateDictWalk(const TorchArchive& archive) : archive_(archive) {}

    std::vector<RankFile::Item> run() && {
        if (!archive_.root().isDict()) throw Malformed("it holds no state dict");
        visitDict(archive_.root());
        return std::move(items_);
    }

private:
    void visitDict(pickle::Value dict) {
        for (const auto& [key, value] : dict.entries()) {
            path_.push_back(keyText(key));
            // Shared dicts are walked once for each path to them, which a small file can make countless.
            for (const std::string& step : path_) nameBytes_ += std::ssize(step) + kOverhead;
            if (nameBytes_ > limits::kPickleBytes)
                throw Malformed("it is past the limit of {} bytes of names", limits::kPickleBytes);
            visit(value);
            path_.pop_back();
        }
    }

    void visit(pickle::Value value) {
        if (value.isDict() && path_.size() < kDeepest) return visitDict(value);
        if (value.isNone()) return;
        RankFile::Item& item = items_.emplace_back(RankFile::Item{path_});
        if (!TorchArchive::isTensor(value)) return;
        try {
            item.tensor = readLocalTensor(archive_, value);
        } catch (const UnsupportedTensor& fault) {
            item.obstacle = fault.what();
        }
    }

    static constexpr size_t kDeepest = 8;
    static constexpr int64_t kOverhead = 100;

    const TorchArchive& archive_;
    std::vector<std::string> path_;
    std::vector<RankFile::Item> items_;
    int64_t nameBytes_ = 0;
};

}  // namespace

RankFile RankFile::read(const InputFilePtr& file) {
    const TorchArchive archive(file);
    return {StateDictWalk(archive).run(), archive.savedName()};
}

}  // namespace lens::torch
