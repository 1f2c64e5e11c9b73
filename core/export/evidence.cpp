#include "core/export/evidence.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "core/analysis/checksums.h"
#include "core/analysis/comparison.h"
#include "core/analysis/receipt_check.h"
#include "core/base/crc.h"
#include "core/base/text.h"
#include "core/formats/receipt.h"

namespace lens {
namespace {

void addStorages(const StateDict& items, Evidence& evidence) {
    std::unordered_set<const Storage*> seen;
    std::unordered_map<const InputFile*, size_t> places;
    const PartVisitor add = [&](const Part& part) {
        if (part.storage == nullptr || !seen.insert(part.storage).second) return;
        const auto [place, isNew] = places.emplace(&part.storage->file(), evidence.files.size());
        if (isNew) evidence.files.push_back({place->first});
        Evidence::File& file = evidence.files[place->second];
        if (const auto crc = part.storage->crc()) {
            evidence.checksummed.push_back(part.storage);
            file.digest = digestOf(std::to_string(*crc), file.digest);
        } else {
            file.hasChecksums = false;
        }
    };
    for (const Item& item : items) item.source->visitParts(item.source->whole(), add);
}

/// The receipts around the inputs, by the paths of the files that they list.
class ReceiptsOfInputs {
public:
    struct Listing {
        const Receipt* receipt = nullptr;
        fs::path folder;
        uint32_t crc = 0;
    };

    void addThoseIn(const fs::path& folder) {
        const auto [receipts, isNew] = byFolder_.try_emplace(folder);
        if (!isNew) return;
        receipts->second = usableReceiptsIn(folder);
        for (const Receipt& receipt : receipts->second) {
            for (const Receipt::File& listed : receipt.files)
                listings_.try_emplace(folder / listed.name, Listing{&receipt, folder, listed.crc});
        }
    }

    /// Null if none lists it.
    const Listing* find(const fs::path& file) {
        addThoseIn(file.parent_path());
        const auto found = listings_.find(file);
        return found != listings_.end() ? &found->second : nullptr;
    }

private:
    std::map<fs::path, std::vector<Receipt>> byFolder_;
    std::unordered_map<std::string, Listing> listings_;
};

/// An export's receipt has a checksum for each whole file. It also tells the file from a sound stranger, so
/// it stands in for those of the storages.
void addReceiptsOfInputs(const std::vector<const Checkpoint*>& checkpoints, Evidence& evidence) {
    ReceiptsOfInputs receipts;
    for (const Checkpoint* checkpoint : checkpoints) {
        if (checkpoint->facts.isTrainingState)
            receipts.addThoseIn(checkpoint->location.folder);  // above its tag
    }
    std::unordered_set<const InputFile*> listedFiles;
    std::set<const Receipt*> used;
    for (Evidence::File& file : evidence.files) {
        const ReceiptsOfInputs::Listing* listed = receipts.find(file.input->path());
        if (listed == nullptr) continue;
        listedFiles.insert(file.input);
        evidence.wholeFiles.push_back(wholeFileStorage({InputFilePtr(), file.input}, listed->crc));
        file.hasChecksums = true;
        file.digest = listed->crc;
        if (used.insert(listed->receipt).second && anyFailed(listed->receipt->proofs))
            evidence.doubts.push_back(
                findingOfExportedDamage(*listed->receipt, listed->folder).withRemedy(Remedy::AllowDamage));
    }
    std::erase_if(evidence.checksummed,
                  [&](const Storage* storage) { return listedFiles.contains(&storage->file()); });
    for (const StoragePtr& whole : evidence.wholeFiles) evidence.checksummed.push_back(whole.get());
}

void addDoubts(const Checkpoint& checkpoint, Evidence& evidence) {
    std::unordered_set<std::string_view> read;
    for (const Evidence::File& file : evidence.files) read.insert(file.input->path().native());
    evidence.unprovable.insert(checkpoint.unprovable.begin(), checkpoint.unprovable.end());
    for (const Finding& finding : checkpoint.findings) {
        if (finding.code == Code::OtherStep && finding.severity == Severity::Warning)
            evidence.mayBeOfTwoSteps = true;
        if (!finding.offers(Remedy::AllowDamage)) continue;
        if (!finding.blocksExport && !read.contains(finding.file.native())) continue;
        evidence.doubts.push_back(finding);
        evidence.doubts.back().severity = Severity::Error;  // it was none if the file has only moments
    }
}

void addWitnesses(const Tensor& tensor, Evidence& evidence) {
    if (witnessOf(tensor) != nullptr) {
        evidence.hasWitnessedMasters = true;
    } else if (tensor.group >= 0 && !tensor.states[State::Module]) {
        evidence.hasUnwitnessedMasters = true;
    }
    if (std::ranges::any_of(tensor.copies, &Copy::mustBeEqual)) evidence.hasReplicas = true;
}

std::string subjectWithoutChecksums(const std::vector<Evidence::File>& files) {
    std::set<std::string> kinds;
    int64_t count = 0;
    for (const Evidence::File& file : files) {
        if (file.hasChecksums) continue;
        ++count;
        const fs::path extension = file.input->path().extension();
        if (extension == ".swp") kinds.insert("NVMe");
        if (extension == ".safetensors") kinds.insert("safetensors");
    }
    return fmt::format("the data of {} without checksums{}", plural(count, "input file"),
                       kinds.empty() ? "" : " (" + separatedBy({kinds.begin(), kinds.end()}, ", ") + ')');
}

}  // namespace

std::vector<Proof> Evidence::proofs(bool isVerified, const std::set<Proof::Kind>& failed) const {
    using enum Proof::Kind;
    using enum Proof::Outcome;
    std::vector<Proof> all;
    const auto ran = [&](Proof::Kind kind, std::string subject) {
        const bool hasFailed = failed.contains(kind) || (kind == SelfRecords && !doubts.empty());
        all.push_back({kind, hasFailed ? Failed : Passed, std::move(subject)});
    };

    if (!checksummed.empty() || failed.contains(Checksums)) ran(Checksums, "the inputs' checksums");
    if (!std::ranges::all_of(files, &File::hasChecksums)) {
        all.push_back({Checksums, Impossible, subjectWithoutChecksums(files)});
    }
    if (mayBeOfTwoSteps && doubts.empty()) {
        all.push_back({SelfRecords, Impossible, "that the files are of one step"});
    } else if (hasSelfRecords || !doubts.empty()) {
        ran(SelfRecords, "each file's record of itself");
    }
    for (const std::string& subject : unprovable) all.push_back({SelfRecords, Impossible, subject});
    if (hasWitnessedMasters) {
        ran(SixteenBitCopy,
            fmt::format("{} masters against their 16-bit copy", isVerified ? "all" : "sampled"));
    }
    if (hasUnwitnessedMasters)
        all.push_back({SixteenBitCopy, Impossible, "the masters that have no 16-bit copy to compare"});
    if (hasReplicas) ran(Replicas, "the ranks' replicas against each other");
    if (fit) all.push_back(*fit);
    if (isVerified) ran(ReadBack, "the output as read back");
    return all;
}

Evidence gatherEvidence(const StateDict& items, State state,
                        const std::vector<const Checkpoint*>& checkpoints) {
    Evidence evidence{.hasSelfRecords = checkpoints[0]->facts.isTrainingState};
    addStorages(items, evidence);
    addReceiptsOfInputs(checkpoints, evidence);
    for (const Checkpoint* checkpoint : checkpoints) addDoubts(*checkpoint, evidence);
    if (state == State::Module) return evidence;
    for (const Item& item : items) {
        for (const Tensor* tensor : tensorsBehind(item, *checkpoints[0])) addWitnesses(*tensor, evidence);
    }
    return evidence;
}

std::vector<const Tensor*> tensorsBehind(const Item& item, const Checkpoint& checkpoint) {
    std::vector<const Tensor*> tensors = item.addends;
    tensors.push_back(item.origin);
    for (const Tensor*& tensor : tensors) tensor = &checkpoint.ownerOf(*tensor);
    return tensors;
}

}  // namespace lens
