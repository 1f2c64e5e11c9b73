#include "core/layouts/torch/pieces.h"

#include <algorithm>
#include <numeric>

namespace lens::torch {
namespace {

class SomeBoxes final : public BoxList {
public:
    SomeBoxes(std::shared_ptr<const BoxList> all, std::vector<size_t> chosen)
        : all_(std::move(all)), chosen_(std::move(chosen)) {}

    std::vector<Box> boxes() const override {
        const std::vector<Box> all = all_->boxes();
        std::vector<Box> some;
        some.reserve(chosen_.size());
        for (const size_t box : chosen_) some.push_back(all[box]);
        return some;
    }
    SourcePtr valuesOf(size_t box) const override { return all_->valuesOf(chosen_[box]); }
    bool isLost(size_t box) const override { return all_->isLost(chosen_[box]); }

private:
    std::shared_ptr<const BoxList> all_;
    std::vector<size_t> chosen_;
};

/// Of each set of equal boxes, the first and the last that can be read.
struct Replicas {
    std::vector<size_t> firsts;
    std::vector<size_t> lasts;
    bool areAny = false;
};

Replicas findReplicas(const BoxList& list) {
    const std::vector<Box> boxes = list.boxes();
    std::vector<size_t> order(boxes.size());
    std::iota(order.begin(), order.end(), 0);
    std::erase_if(order, [&](size_t box) { return boxes[box].isEmpty(); });
    const auto isBefore = [&](size_t a, size_t b) {
        if (std::ranges::equal(boxes[a].corner, boxes[b].corner))
            return std::ranges::lexicographical_compare(boxes[a].shape, boxes[b].shape);
        return std::ranges::lexicographical_compare(boxes[a].corner, boxes[b].corner);
    };
    std::ranges::stable_sort(order, isBefore);

    Replicas replicas;
    for (const size_t box : order) {
        if (replicas.firsts.empty() || isBefore(replicas.firsts.back(), box)) {
            replicas.firsts.push_back(box);
            replicas.lasts.push_back(box);
            continue;
        }
        replicas.areAny = true;
        if (list.isLost(replicas.firsts.back())) replicas.firsts.back() = box;
        if (!list.isLost(box) || list.isLost(replicas.lasts.back())) replicas.lasts.back() = box;
    }
    return replicas;
}

}  // namespace

std::vector<Box> Pieces::boxes() const {
    std::vector<Box> boxes;
    boxes.reserve(pieces_.size());
    for (const auto& [corner, values] : pieces_) boxes.push_back({corner, values->shape()});
    return boxes;
}

void Joiner::join(Entry& entry, DType dtype, const Shape& shape,
                  const std::shared_ptr<const BoxList>& boxes) {
    reading_.job().throwIfCancelled();
    const Replicas replicas = findReplicas(*boxes);
    const auto tensorOf = [&](const std::vector<size_t>& chosen) {
        return boxed(dtype, shape, replicas.areAny ? std::make_shared<SomeBoxes>(boxes, chosen) : boxes,
                     causeOfHoles_);
    };
    try {
        entry.boxes = boxes;
        entry.isCut = replicas.firsts.size() > 1;
        entry.tensor = tensorOf(replicas.firsts);
        if (replicas.lasts != replicas.firsts) entry.replica = tensorOf(replicas.lasts);
    } catch (const Malformed& fault) {
        lose(entry, dtype, shape, fault.what());
    }
}

void Joiner::lose(Entry& entry, DType dtype, const Shape& shape, std::string_view fault) {
    if (!misfit_) {
        const std::string message =
            fmt::format("{} cannot be rebuilt from {}: {}. Files there are missing, damaged or from another "
                        "save; copy them again, or use an earlier step.",
                        entry.key(), save_.string(), fault);
        misfit_ = reading_.lose({Code::DamagedFile, message, save_});
    }
    entry.tensor = missing(misfit_, dtype, shape);
}

Finding reportAbsent(Reading& reading, const std::vector<CheckpointFile>& files,
                     std::string_view expectation) {
    std::vector<std::string> names;
    for (const CheckpointFile& file : files) {
        reading.listAbsent(file);
        names.push_back(names.empty() ? file.path.string() : file.path.filename().string());
    }
    const bool isOne = files.size() == 1;
    const std::string message =
        fmt::format("{} {} missing: {}. Copy {} there, or use an earlier step.", listNames(names),
                    isOne ? "is" : "are", expectation, isOne ? "it" : "them");
    return {Code::MissingRank, message, files.front().path};
}

}  // namespace lens::torch
