#include "core/analysis/check.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/analysis/checksums.h"
#include "core/analysis/receipt_check.h"
#include "core/analysis/shared_weights.h"
#include "core/analysis/value_check.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/container.h"
#include "core/formats/torch_archive.h"
#include "core/io/folder.h"
#include "core/values/proof.h"

namespace lens {
namespace {

/// The storages are of one file, opened anew, so they are told by where they start.
std::vector<std::string> tensorsIn(const Checkpoint& checkpoint, const std::vector<const Storage*>& corrupt) {
    const fs::path& file = corrupt[0]->file().path();
    std::set<int64_t> offsets;
    for (const Storage* storage : corrupt) offsets.insert(storage->offset());

    std::vector<std::string> names;
    for (const Tensor& tensor : checkpoint.tensors) {
        bool isHit = false;
        tensor.weights().visitParts(tensor.weights().whole(), [&](const Part& part) {
            if (part.storage == nullptr || part.storage->file().path().native() != file.native()) return;
            if (offsets.contains(part.storage->offset())) isHit = true;
        });
        if (isHit) names.push_back(tensor.name);
    }
    return names;
}

std::vector<StoragePtr> storagesOfArchives(const InputFilePtr& file, const std::vector<Range>& archives,
                                           Job& job) {
    std::vector<std::vector<StoragePtr>> ofEach(archives.size());
    job.parallelFor(std::ssize(archives), [&](int64_t index, int /*worker*/) {
        ofEach[index] = TorchArchive(file, archives[index]).storages();
    });
    std::vector<StoragePtr> all;
    for (const std::vector<StoragePtr>& storages : ofEach)
        all.insert(all.end(), storages.begin(), storages.end());
    return all;
}

struct FileVerdict {
    bool hasChecksums = false;
    Findings findings;
};

FileVerdict checkFile(const Checkpoint& checkpoint, const CheckpointFile& listed, Job& job) {
    const auto archives = checkpoint.archivesInFiles.find(listed.path);
    const bool isOneArchive = archives == checkpoint.archivesInFiles.end();
    if (listed.isRaw && isOneArchive) return {};
    const InputFilePtr file = openInput(listed.path);
    if (isOneArchive && detectContainer(*file) != Container::TorchZip) return {};

    const std::vector<StoragePtr> owned =
        isOneArchive ? TorchArchive(file).storages() : storagesOfArchives(file, archives->second, job);
    std::vector<const Storage*> storages;
    FileVerdict verdict{.hasChecksums = !listed.isRaw};
    for (const StoragePtr& storage : owned) {
        storages.push_back(storage.get());
        if (!storage->crc() && storage->bytes() > 0) verdict.hasChecksums = false;
    }
    const std::vector<const Storage*> corrupt = findCorruptStorages(storages, job);
    if (!corrupt.empty()) {
        verdict.findings.push_back(findingOfCorruption(*corrupt[0]));
        verdict.findings.back().tensors = tensorsIn(checkpoint, corrupt);
    }
    return verdict;
}

Findings checkFiles(const Checkpoint& checkpoint, const std::set<fs::path>& inReceipt, Job& job) {
    std::set<fs::path> knownDamaged;
    for (const Finding& finding : checkpoint.findings) {
        if (finding.code == Code::DamagedFile) knownDamaged.insert(finding.file);
    }
    int64_t bytes = 0;
    for (const CheckpointFile& file : checkpoint.files) bytes += file.bytes;
    job.beginPhase("Checking checksums", bytes);

    Findings findings;
    int64_t unprotected = 0;
    for (const CheckpointFile& file : checkpoint.files) {
        job.throwIfCancelled();
        if (knownDamaged.contains(file.path)) continue;
        try {
            const FileVerdict verdict = checkFile(checkpoint, file, job);
            append(findings, verdict.findings);
            if (!verdict.hasChecksums && !inReceipt.contains(file.path)) ++unprotected;
        } catch (const Error& error) {
            findings.emplace_back(Code::DamagedFile, error.what(), file.path);
        }
    }
    if (unprotected > 0) {
        findings.emplace_back(Code::NoChecksums,
                              fmt::format("{} {} no checksums, so a flipped bit there can go unnoticed.",
                                          plural(unprotected, "file"), unprotected == 1 ? "has" : "have"));
    }
    return findings;
}

Findings checkSharedWeights(const Checkpoint& checkpoint, Job& job) {
    job.beginPhase("Checking shared weights", 0);
    PairSurvey survey;
    try {
        survey = surveyPairs(checkpoint, job);
    } catch (const Error& error) {
        return {Finding(Code::DamagedFile, error.what(), error.finding().file)};
    }
    Findings findings = survey.drifts;
    for (const SharedPair& pair : survey.pairs) {
        if (pair.kind != SharedPair::Kind::Twins) continue;
        const std::string& first = pair.first.key.name;
        const std::string& second = pair.second.key.name;
        const std::string message =
            fmt::format("{} and {} are equal, though nothing ties them. Both are kept.", first, second);
        findings.push_back({Code::EqualTensors, message, {}, {first, second}});
    }
    return findings;
}

/// Each pass may stumble over the same damaged file. That makes one finding, with all the tensors it costs.
void addWithoutRepeats(Findings& findings, const Findings& more) {
    for (const Finding& finding : more) {
        const auto isSameDamage = [&](const Finding& known) {
            return known.code == Code::DamagedFile && known.file == finding.file;
        };
        const auto known =
            finding.code == Code::DamagedFile ? std::ranges::find_if(findings, isSameDamage) : findings.end();
        if (known == findings.end()) {
            findings.push_back(finding);
        } else {
            known->tensors.insert(known->tensors.end(), finding.tensors.begin(), finding.tensors.end());
        }
    }
}

/// Or a sound earlier export could be taken for the one that was to replace it.
Findings warnOfUnfinishedExport(const Checkpoint& checkpoint) {
    const fs::path staging = checkpoint.location.folder / kStagingFolder;
    if (checkpoint.facts.isTrainingState || !isFile(staging / "plan")) return {};
    return {{Code::UnfinishedExport,
             fmt::format(
                 "Another export to {} is running, or was interrupted. What was checked is from before it.",
                 checkpoint.location.folder.string()),
             staging}};
}

/// A block of zeros in a file looks just like dead rows, or like a missing gradient.
void doubtHealthIfDamaged(Findings& findings) {
    const auto isDamage = [](const Finding& finding) {
        return finding.severity == Severity::Error && !finding.file.empty();
    };
    if (std::ranges::none_of(findings, isDamage)) return;
    for (Finding& finding : findings) {
        if (finding.code == Code::Outlier || finding.code == Code::DeadRows ||
            finding.code == Code::NeverUpdated)
            finding.details.emplace_back(
                "But a file is damaged, which may be the whole cause. Mend that first.");
    }
}

}  // namespace

Findings check(const Checkpoint& checkpoint, Job& job,
               const std::function<void(const std::vector<TensorMeasures>&)>& keep) {
    Findings findings = checkpoint.findings;
    // An export can do without some files; a checkpoint that lacks one is still not sound.
    for (Finding& finding : findings) {
        if (finding.code == Code::DamagedFile || finding.code == Code::MissingRank)
            finding.severity = Severity::Error;
    }
    int64_t weightBytes = 0;
    for (const Tensor& tensor : checkpoint.tensors)
        weightBytes += tensor.isAlias() ? 0 : tensor.weights().bytes();
    job.expectLater(weightBytes);
    const ReceiptVerdict receipt = checkAgainstReceipt(checkpoint, job);
    append(findings, checkFiles(checkpoint, receipt.covered, job));
    addWithoutRepeats(findings, receipt.findings);
    job.expectLater(weightBytes / 20);
    const Overview values = checkValues(checkpoint, job);
    if (keep && values.isExact) keep(values.tensors);
    addWithoutRepeats(findings, values.findings);
    addWithoutRepeats(findings, checkSharedWeights(checkpoint, job));
    append(findings, warnOfUnfinishedExport(checkpoint));
    doubtHealthIfDamaged(findings);
    sortWorstFirst(findings);
    return findings;
}

}  // namespace lens
