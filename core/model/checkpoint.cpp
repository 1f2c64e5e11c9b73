#include "core/model/checkpoint.h"

#include <algorithm>
#include <array>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/io/folder.h"
#include "core/model/nodes.h"

namespace lens {
namespace {

/// Whether a finding still holds when other tensors are read from the same files.
bool isAboutFiles(const Finding& finding) {
    using enum Code;
    constexpr std::array kAboutWeights{Placeholders, SixteenBitOnly, UnmatchedMasters, FrozenNotSaved,
                                       OtherValues,  OtherModels,    TwoSpellings,     UnreadOptimizer};
    if (std::ranges::count(kAboutWeights, finding.code) > 0) return false;
    return finding.tensors.empty() || finding.offers(Remedy::AllowDamage);
}

}  // namespace

const Tensor* Checkpoint::findOrTied(const std::string& name) const {
    if (const Tensor* tensor = tensors.find(name)) return tensor;
    const auto dropped = ownersOfDropped.find(name);
    return dropped != ownersOfDropped.end() ? tensors.find(dropped->second) : nullptr;
}

const Tensor& Checkpoint::ownerOf(const Tensor& tensor) const {
    const Tensor* owner = tensor.isAlias() ? tensors.find(tensor.owner) : nullptr;
    return owner != nullptr ? *owner : tensor;
}

const SavedModel* Checkpoint::mainModel() const {
    const auto main = std::ranges::find_if(savedModels, &SavedModel::isMain);
    return main != savedModels.end() ? &*main : nullptr;
}

SourcePtr Checkpoint::sourceOf(const TensorKey& key) const {
    const Tensor* tensor = findOrTied(key.name);
    if (tensor == nullptr)
        throw Error(Code::NotFound, "{} has no tensor named {}.", location.path.string(), key.name);
    if (key.copy && *key.copy >= 0 && *key.copy < std::ssize(tensor->copies))
        return picked(tensor->copies[*key.copy].source, key.picks);
    if (!key.copy && tensor->states[key.state]) return picked(tensor->states[key.state], key.picks);
    throw Error(Code::NotFound, "{} has no {} of {}.", location.path.string(),
                key.copy ? "such copy" : nameOf(key.state), key.name);
}

void Checkpoint::verifyUnchanged() const {
    for (const InputFilePtr& input : inputs) input->verifyUnchanged();
}

std::vector<std::string> namesOfOtherModels(const std::vector<SavedModel>& models) {
    std::vector<std::string> names;
    for (const SavedModel& model : models) {
        if (!model.isMain) names.push_back(model.name);
    }
    return names;
}

CheckpointPtr withSavedModel(const CheckpointPtr& checkpoint, const SavedModel& model) {
    if (model.ownSave) return model.ownSave;
    Checkpoint chosen{
        .location = checkpoint->location,
        .facts = checkpoint->facts,
        .hasModelConfig = checkpoint->hasModelConfig,
        .tensors = model.tensors,
        .ties = model.ties,
        .clientStateFile = checkpoint->clientStateFile,
        .files = checkpoint->files,
        .inputs = checkpoint->inputs,
        .findings = model.findings,
        .unprovable = checkpoint->facts.isStateDict ? checkpoint->unprovable : std::set<std::string>()};
    for (const Tie& tie : chosen.ties) {
        if (chosen.tensors.find(tie.alias) == nullptr) chosen.ownersOfDropped.emplace(tie.alias, tie.owner);
    }
    for (const Finding& finding : checkpoint->findings) {
        if (!isAboutFiles(finding)) continue;
        chosen.findings.push_back(finding);
        chosen.findings.back().tensors.clear();
    }
    const std::vector<std::string> others = namesOfOtherModels(checkpoint->savedModels);
    if (model.isMain && !others.empty()) {
        chosen.findings.emplace_back(
            Code::OtherModels,
            fmt::format("The file also holds weights under {}, which this export leaves out.",
                        listNames(others)));
    }
    sortWorstFirst(chosen.findings);
    return std::make_shared<const Checkpoint>(std::move(chosen));
}

fs::path findSideFile(const Location& location, std::string_view name) {
    for (const fs::path& folder : location.sideFolders) {
        if (isFile(folder / name)) return folder / name;
    }
    return {};
}

}  // namespace lens
