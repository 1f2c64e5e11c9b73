#include "core/layouts/reading.h"

#include <algorithm>
#include <memory>
#include <set>
#include <string>
#include <unordered_map>

#include "core/base/text.h"
#include "core/io/folder.h"

namespace lens {
namespace {

void addOnce(std::vector<std::string>& names, const std::string& name) {
    if (names.empty() || names.back() != name) names.push_back(name);
}

/// Also those of further models that have data of their own in the ranks' files, under their full paths.
template <class Use>
void forEachWeights(const Checkpoint& checkpoint, Use use) {
    for (const Tensor& tensor : checkpoint.tensors) use(tensor.name, tensor.weights());
    if (checkpoint.modelName.empty()) return;
    for (const SavedModel& model : checkpoint.savedModels) {
        if (model.ownSave) continue;
        for (const Tensor& tensor : model.tensors) use(model.name + '.' + tensor.name, tensor.weights());
    }
}

std::unordered_map<const Loss*, std::vector<std::string>> namesByLoss(const Checkpoint& checkpoint) {
    std::unordered_map<const Loss*, std::vector<std::string>> costs;
    forEachWeights(checkpoint, [&costs](const std::string& name, const Source& weights) {
        if (!weights.mayBeLost()) return;
        weights.visitParts(weights.whole(), [&](const Part& part) {
            if (part.loss != nullptr) addOnce(costs[part.loss], name);
        });
    });
    return costs;
}

}  // namespace

InputFilePtr Reading::open(const fs::path& path) {
    InputFilePtr file = openInput(path);
    const std::scoped_lock lock(mutex_);
    inputs_.push_back(file);
    return file;
}

void Reading::list(CheckpointFile file) {
    if (const auto identity = FileIdentity::of(file.path)) file.bytes = identity->bytes;
    files_.push_back(std::move(file));
}

void Reading::listWithArchives(const CheckpointFile& file, std::vector<Range> archives) {
    archives.shrink_to_fit();
    archivesInFiles_[file.path] = std::move(archives);
    list(file);
}

LossPtr Reading::lose(Loss loss) {
    const std::scoped_lock lock(mutex_);
    losses_.push_back(std::make_shared<const Loss>(std::move(loss)));
    return losses_.back();
}

void Reading::distrust(const Finding& finding) {
    const std::scoped_lock lock(mutex_);
    doubts_.push_back(finding.withRemedy(Remedy::AllowDamage));
}

void Reading::hear(Witness witness) {
    const std::scoped_lock lock(mutex_);
    witnesses_.push_back(std::move(witness));
}

void Reading::blameEarlierFault(const Error& failure) const {
    Findings faults = findings_;
    std::erase_if(faults, [](const Finding& finding) { return !finding.blocksExport; });
    append(faults, allDoubts());
    if (faults.empty()) return;
    Finding& cause = faults.front();
    std::erase(cause.remedies, Remedy::AllowDamage);  // nothing is left to export
    cause.details.emplace_back(failure.what());
    throw Error(cause);
}

int Reading::groupNumber(const Group& group) {
    const auto [first, last] = groupNumbers_.equal_range(group.index);
    for (auto known = first; known != last; ++known) {
        if (groups_[known->second] == group) return known->second;
    }
    groups_.push_back(group);
    return groupNumbers_.emplace(group.index, static_cast<int>(groups_.size()) - 1)->second;
}

void Reading::moveInto(Checkpoint& checkpoint) {
    reportLosses(checkpoint);
    reportDoubts(checkpoint);
    sortWorstFirst(findings_);
    listFilesReportedAbsent();
    checkpoint.inputs = std::move(inputs_);
    checkpoint.files = std::move(files_);
    checkpoint.absentFiles = std::move(absentFiles_);
    checkpoint.archivesInFiles = std::move(archivesInFiles_);
    checkpoint.findings = std::move(findings_);
    checkpoint.groups = std::move(groups_);
    checkpoint.unprovable = std::move(unprovable_);
}

void Reading::listFilesReportedAbsent() {
    std::set<fs::path> listed;
    for (const CheckpointFile& file : absentFiles_) listed.insert(file.path);
    for (const Finding& finding : findings_) {
        if (!finding.file.empty() && listed.insert(finding.file).second && !nameExists(finding.file))
            listAbsent({.path = finding.file});
    }
}

void Reading::reportLosses(const Checkpoint& checkpoint) {
    auto costs = namesByLoss(checkpoint);
    // Threads found them in any order.
    std::ranges::stable_sort(losses_, [](const LossPtr& a, const LossPtr& b) {
        return naturalLess(a->file.native(), b->file.native());
    });
    for (const LossPtr& loss : losses_) {
        Finding finding = loss->asWarning();  // it stops only an export that needs these tensors
        finding.tensors = std::move(costs[loss.get()]);
        if (finding.tensors.empty()) {
            finding.message += " No weights are lost by this.";
        } else {
            finding.severity = Severity::Error;
        }
        report(std::move(finding));
    }
}

Findings Reading::allDoubts() const {
    std::set<fs::path> setAside;
    for (const LossPtr& loss : losses_) setAside.insert(loss->file);
    Findings doubts = doubts_;
    std::erase_if(doubts,
                  [&](const Finding& doubt) { return !doubt.blocksExport && setAside.contains(doubt.file); });
    std::ranges::stable_sort(doubts, naturalLess,
                             [](const Finding& doubt) { return std::string_view(doubt.file.native()); });
    for (const Finding& doubt : doubts) {
        if (doubt.code == Code::RenamedRank) setAside.insert(doubt.file);  // it speaks for another rank
    }
    Findings outvoted;
    for (const Finding& odd : oddOnesOut(witnesses_, std::move(setAside))) {
        outvoted.push_back(odd.withRemedy(Remedy::AllowDamage));
    }
    append(outvoted, doubts);
    return outvoted;
}

void Reading::reportDoubts(const Checkpoint& checkpoint) {
    Findings doubts = allDoubts();
    if (doubts.empty()) return;
    std::unordered_map<std::string, std::vector<std::string>> namesInFile;
    for (const Finding& doubt : doubts) namesInFile[doubt.file];
    forEachWeights(checkpoint, [&namesInFile](const std::string& name, const Source& weights) {
        weights.visitParts(weights.whole(), [&](const Part& part) {
            if (part.storage == nullptr) return;
            const auto names = namesInFile.find(part.storage->file().path().native());
            if (names != namesInFile.end()) addOnce(names->second, name);
        });
    });
    for (Finding& doubt : doubts) {
        if (doubt.tensors.empty()) doubt.tensors = namesInFile[doubt.file];
        if (doubt.tensors.empty() && !doubt.blocksExport) {
            doubt.severity = Severity::Warning;
            doubt.message += " No weights are read from it.";
        }
        report(std::move(doubt));
    }
}

Finding blocking(Finding finding) {
    finding.blocksExport = true;
    return finding;
}

Finding damageIn(const fs::path& file, const Error& error) {
    if (dynamic_cast<const Malformed*>(&error) == nullptr) return {Code::DamagedFile, error.what(), file};
    return {Code::DamagedFile,
            fmt::format("{} cannot be read: {}. Copy it again, or use an earlier step.", file.string(),
                        error.what()),
            file};
}

}  // namespace lens
