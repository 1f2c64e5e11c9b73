#include "core/layouts/reading.h"

#include <algorithm>

#include "core/base/text.h"

namespace lens {

InputFilePtr Reading::open(const fs::path& path) {
    InputFilePtr file = openInput(path);
    const std::scoped_lock lock(mutex_);
    checkpoint_.inputs.push_back(file);
    return file;
}

void Reading::list(CheckpointFile file) {
    if (const auto identity = FileIdentity::of(file.path)) file.bytes = identity->bytes;
    checkpoint_.files.push_back(std::move(file));
}

LossPtr Reading::lose(std::string code, std::string message, fs::path file) {
    const std::scoped_lock lock(mutex_);
    return losses_.emplace_back(
        std::make_shared<Loss>(Loss{std::move(code), std::move(message), std::move(file)}));
}

void Reading::note(std::string code, std::string message, std::vector<std::string> tensors, fs::path file) {
    checkpoint_.findings.push_back(
        {Severity::Note, std::move(code), std::move(message), std::move(file), std::move(tensors)});
}

void Reading::warn(std::string code, std::string message, std::vector<std::string> tensors, fs::path file) {
    note(std::move(code), std::move(message), std::move(tensors), std::move(file));
    checkpoint_.findings.back().severity = Severity::Warning;
}

void Reading::blockExport(std::string code, std::string message, std::vector<std::string> tensors,
                          fs::path file) {
    note(std::move(code), std::move(message), std::move(tensors), std::move(file));
    checkpoint_.findings.back().severity = Severity::Error;
    checkpoint_.findings.back().blocksExport = true;
}

int Reading::groupNumber(const Group& group) {
    std::vector<Group>& groups = checkpoint_.groups;
    const auto number = std::ranges::find(groups, group) - groups.begin();
    if (number == std::ssize(groups)) groups.push_back(group);
    return static_cast<int>(number);
}

void Reading::reportLosses() {
    std::unordered_map<const Loss*, std::vector<std::string>> costs;
    for (const Tensor& tensor : checkpoint_.tensors) {
        const Source& weights = tensor.weights();
        if (!weights.mayBeLost()) continue;
        weights.visitParts(weights.whole(), [&](const Part& part) {
            if (part.loss == nullptr) return;
            std::vector<std::string>& names = costs[part.loss];
            if (names.empty() || names.back() != tensor.name) names.push_back(tensor.name);
        });
    }
    std::ranges::stable_sort(losses_, [](const LossPtr& a, const LossPtr& b) {
        return naturalLess(a->file.native(), b->file.native());
    });
    for (const LossPtr& loss : losses_) {
        std::vector<std::string>& names = costs[loss.get()];
        const Severity severity = names.empty() ? Severity::Warning : Severity::Error;
        checkpoint_.findings.push_back(
            {severity, loss->code, loss->message + (names.empty() ? " No weights are lost by this." : ""),
             loss->file, std::move(names)});
    }
}

}  // namespace lens
