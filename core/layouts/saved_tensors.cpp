#include "core/layouts/saved_tensors.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <string>
#include <tuple>

#include "core/formats/container.h"
#include "core/formats/safetensors.h"
#include "core/layouts/placeholders.h"
#include "core/model/nodes.h"

namespace lens {

FoundTensors tensorsInFile(const InputFilePtr& file) {
    if (detectContainer(*file) == Container::Safetensors) return {readSafetensors(file)};
    const TorchArchive archive(file);
    return findTensors(archive, archive.root());
}

bool holdsPlaceholders(const std::vector<NamedTensor>& tensors) {
    return std::ranges::any_of(tensors, [](const NamedTensor& named) {
        return isPlaceholderWeight(named.name, named.tensor.shape);
    });
}

std::vector<size_t> firstEqualViews(const std::vector<NamedTensor>& tensors) {
    const auto viewOf = [&](size_t index) {
        const StoredTensor& view = tensors[index].tensor;
        return std::tie(view.storage, view.dtype, view.offset, view.shape, view.strides);
    };
    std::vector<size_t> firsts(tensors.size());
    std::iota(firsts.begin(), firsts.end(), 0);

    std::vector<size_t> sorted = firsts;
    std::ranges::stable_sort(sorted, [&](size_t a, size_t b) { return viewOf(a) < viewOf(b); });
    for (size_t i = 1; i < sorted.size(); ++i) {
        if (viewOf(sorted[i]) == viewOf(sorted[i - 1])) firsts[sorted[i]] = firsts[sorted[i - 1]];
    }
    return firsts;
}

void addSavedTensors(const std::vector<NamedTensor>& saved, const fs::path& file, TensorTable& tensors,
                     std::vector<Tie>& ties) {
    const std::vector<size_t> firsts = firstEqualViews(saved);
    for (size_t index = 0; index < saved.size(); ++index) {
        const auto& [name, view] = saved[index];
        Tensor& tensor = tensors[name];
        if (tensor.states[State::Weights]) {
            throw Error(Code::DamagedFile,
                        "{} holds a second tensor under the name {}. Rename one, or remove the stale shard.",
                        file.string(), name)
                .inFile(file)
                .onTensors({name});
        }
        tensor.kind = isFloating(view.dtype) ? TensorKind::Parameter : TensorKind::Buffer;
        if (firsts[index] == index) {
            tensor.states[State::Weights] = stored(view);
            tensor.states[State::Module] = tensor.states[State::Weights];  // a plain file is the module
        } else {
            tensor.owner = saved[firsts[index]].name;
            tensor.states = tensors.find(tensor.owner)->states;
            ties.push_back({name, tensor.owner, {"The file stores one tensor under both names."}});
        }
    }
}

std::optional<DType> precisionOf(const TensorTable& tensors) {
    std::map<DType, int64_t> elements;
    for (const Tensor& tensor : tensors) {
        if (tensor.kind == TensorKind::Parameter) {
            elements[tensor.weights().dtype()] += tensor.weights().count();
        }
    }
    if (elements.empty()) return std::nullopt;
    return std::ranges::max_element(elements, {}, [](const auto& entry) { return entry.second; })->first;
}

std::optional<Finding> findingOfUnsupported(const FoundTensors& found, const fs::path& file,
                                            std::string_view advice) {
    if (found.unsupported.empty()) return std::nullopt;
    std::vector<std::string> names;
    names.reserve(found.unsupported.size());
    for (const auto& unsupported : found.unsupported) names.push_back(unsupported.name);
    const std::string message = fmt::format("{} in {} cannot be read: {}. {}", names[0], file.string(),
                                            found.unsupported[0].reason, advice);
    return Finding(Code::UnsupportedTensor, message, file, std::move(names));
}

void reportUnsupported(Reading& reading, const FoundTensors& found, const fs::path& file) {
    if (auto finding = findingOfUnsupported(found, file)) reading.report(std::move(*finding));
}

}  // namespace lens
