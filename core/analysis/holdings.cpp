#include "core/analysis/holdings.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "core/base/error.h"

namespace lens {
namespace {

struct Holding {
    int tensor;
    int file;
    const Source& source;
    const Part& part;
};

/// Tensor by tensor, and of each the weights first.
void forEachHolding(const Checkpoint& checkpoint, std::span<const int> among, const Job& job,
                    const std::function<void(const Holding&)>& use) {
    const auto places = placesOfInputs(checkpoint);
    for (const int index : among) {
        job.throwIfCancelled();
        if (index < 0 || index >= static_cast<int64_t>(checkpoint.tensors.size())) {
            throw Error(Code::NotFound, "{} has no tensor number {}.", checkpoint.location.path.string(),
                        index);
        }
        const Tensor& tensor = checkpoint.tensors.at(index);
        if (tensor.isAlias()) continue;
        const auto visit = [&](const Source& source) {
            source.visitParts(source.whole(), [&](const Part& part) {
                const auto place =
                    part.storage != nullptr ? places.find(&part.storage->file()) : places.end();
                if (place != places.end()) use({index, place->second, source, part});
            });
        };
        visit(tensor.weights());
        if (tensor.hasSeparateModuleCopy()) visit(*tensor.states[State::Module]);
    }
}

void addUnlessLast(std::vector<int>& tensors, int tensor) {
    if (tensors.empty() || tensors.back() != tensor) tensors.push_back(tensor);
}

}  // namespace

std::unordered_map<const InputFile*, int> placesOfInputs(const Checkpoint& checkpoint) {
    std::unordered_map<std::string_view, int> placeOfPath;
    for (int place = 0; place < std::ssize(checkpoint.files); ++place)
        placeOfPath.emplace(checkpoint.files[place].path.native(), place);
    std::unordered_map<const InputFile*, int> places;
    for (const InputFilePtr& input : checkpoint.inputs) {
        const auto listed = placeOfPath.find(input->path().native());
        if (listed != placeOfPath.end()) places.emplace(input.get(), listed->second);
    }
    return places;
}

std::vector<FileShare> sharesOfFiles(const Checkpoint& checkpoint, std::span<const int> among,
                                     const Job& job) {
    std::vector<FileShare> shares(checkpoint.files.size());
    forEachHolding(checkpoint, among, job, [&](const Holding& holding) {
        FileShare& share = shares[holding.file];
        share.elements += holding.part.count;
        if (share.firstTensors.size() < FileShare::kMostNamed)
            addUnlessLast(share.firstTensors, holding.tensor);
    });
    return shares;
}

std::vector<Slice> slicesInFile(const Checkpoint& checkpoint, int file, std::span<const int> among,
                                const Job& job) {
    std::vector<Slice> slices;
    const Source* sliced = nullptr;  // of a file with both the weights and their copy, the weights
    forEachHolding(checkpoint, among, job, [&](const Holding& holding) {
        if (holding.file != file) return;
        if (slices.empty() || slices.back().tensor != holding.tensor) {
            slices.push_back({holding.tensor, holding.source.dtype(), holding.part.first});
            sliced = &holding.source;
        }
        if (sliced != &holding.source) return;
        slices.back().last = std::max(slices.back().last, holding.part.last);
        slices.back().count += holding.part.count;
    });
    return slices;
}

std::vector<int> tensorsInFiles(const Checkpoint& checkpoint, std::span<const int> files,
                                std::span<const int> among, const Job& job) {
    const std::unordered_set<int> wanted(files.begin(), files.end());
    std::vector<int> tensors;
    forEachHolding(checkpoint, among, job, [&](const Holding& holding) {
        if (wanted.contains(holding.file)) addUnlessLast(tensors, holding.tensor);
    });
    return tensors;
}

}  // namespace lens
