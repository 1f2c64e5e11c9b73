#include "core/analysis/check.h"

#include <algorithm>
#include <set>

#include "core/analysis/checksums.h"
#include "core/analysis/shared_weights.h"
#include "core/analysis/statistics.h"
#include "core/base/text.h"
#include "core/formats/container.h"
#include "core/formats/torch_archive.h"

namespace lens {
namespace {

class Checker {
public:
    Checker(const Checkpoint& checkpoint, Job& job)
        : checkpoint_(checkpoint), job_(job), findings_(checkpoint.findings) {}

    Findings run() {
        // An export can do without some files; a checkpoint that lacks one is still not sound.
        for (Finding& finding : findings_) {
            if (finding.code == "damaged-file" || finding.code == "missing-rank")
                finding.severity = Severity::Error;
        }
        checkFiles();
        checkValues();
        checkSharedWeights();
        sortWorstFirst(findings_);
        return std::move(findings_);
    }

private:
    void checkFiles() {
        int64_t bytes = 0;
        for (const CheckpointFile& file : checkpoint_.files) bytes += file.bytes;
        job_.beginPhase("Checking checksums", bytes);
        std::set<fs::path> reported;
        for (const Finding& finding : findings_) {
            if (finding.code == "damaged-file") reported.insert(finding.file);
        }
        int64_t unprotected = 0;
        for (const CheckpointFile& file : checkpoint_.files) {
            job_.throwIfCancelled();
            if (reported.contains(file.path)) continue;
            try {
                if (file.isRaw || !checkStorages(openInput(file.path))) ++unprotected;
            } catch (const Error& error) {
                findings_.push_back({Severity::Error, "damaged-file", error.what(), file.path});
            }
        }
        if (unprotected > 0) {
            findings_.push_back(
                {Severity::Note, "no-checksums",
                 fmt::format("{} no checksums, so a flipped bit there can go unnoticed.",
                             plural(unprotected, "file") + (unprotected == 1 ? " has" : " have"))});
        }
    }

    /// False if the file has no checksums.
    bool checkStorages(const InputFilePtr& file) {
        if (detectContainer(*file) != Container::TorchZip) return false;
        const std::vector<StoragePtr> owned = TorchArchive(file).storages();
        std::vector<const Storage*> storages;
        storages.reserve(owned.size());
        for (const StoragePtr& storage : owned) storages.push_back(storage.get());
        const std::vector<const Storage*> corrupt = findCorruptStorages(storages, job_);
        if (!corrupt.empty())
            findings_.push_back({Severity::Error, "checksum", describeCorruption(*corrupt[0]), file->path(),
                                 tensorsIn(corrupt)});
        return std::ranges::all_of(
            storages, [](const Storage* storage) { return storage->crc() || storage->bytes() == 0; });
    }

    std::vector<std::string> tensorsIn(const std::vector<const Storage*>& corrupt) const {
        std::set<std::string> storageNames;
        for (const Storage* storage : corrupt) storageNames.insert(storage->name());
        std::vector<std::string> names;
        for (const Tensor& tensor : checkpoint_.tensors) {
            bool isHit = false;
            tensor.weights().visitParts(tensor.weights().whole(), [&](const Part& part) {
                isHit |= part.storage != nullptr && storageNames.contains(part.storage->name()) &&
                         part.storage->file().path().native() == corrupt[0]->file().path().native();
            });
            if (isHit) names.push_back(tensor.name);
        }
        return names;
    }

    static bool mustRoundToItsCopy(const Tensor& tensor) {
        return tensor.hasSeparateModuleCopy() && !tensor.averaged;
    }

    void checkValues() {
        std::vector<const Tensor*> readable;
        int64_t bytes = 0;
        for (const Tensor& tensor : checkpoint_.tensors) {
            if (tensor.isAlias() || tensor.quantized || tensor.weights().firstLoss() != nullptr) continue;
            readable.push_back(&tensor);
            bytes += tensor.weights().bytes() +
                     (mustRoundToItsCopy(tensor) ? tensor.states[State::Module]->bytes() : 0);
        }
        job_.beginPhase("Checking values", bytes);

        Finding nonFinite{
            Severity::Error, "non-finite",
            "Parameters hold NaN or Inf: training diverged, or the data is corrupt. Use an earlier step."};
        Finding mismatched{Severity::Error, "master-mismatch",
                           "Master weights do not round to the 16-bit copy that was saved with them: rank "
                           "files are swapped, "
                           "corrupt, or from another run or step. Copy them again."};
        Finding nonFiniteBuffers{Severity::Note, "non-finite-buffer",
                                 "Buffers hold NaN or Inf, which is usual for masks."};
        Finding zero{Severity::Note, "all-zero",
                     "Parameters are all zero, which is usual for untrained biases and LoRA's B."};
        Finding large{Severity::Note, "beyond-fp16",
                      "Values lie beyond fp16's range of ±65504: export as bf16 or fp32."};
        for (const Tensor* tensor : readable) {
            try {
                const Census census = censusOf(tensor->weights(), job_);
                const bool isBuffer = tensor->kind == TensorKind::Buffer;
                if (census.nonFinite() > 0)
                    (isBuffer ? nonFiniteBuffers : nonFinite).tensors.push_back(tensor->name);
                if (!isBuffer && census.zeros > 0 && census.zeros == tensor->weights().count())
                    zero.tensors.push_back(tensor->name);
                if (census.beyondFp16 > 0 && isFloating(tensor->weights().dtype()))
                    large.tensors.push_back(tensor->name);
                if (mustRoundToItsCopy(*tensor) &&
                    !roundsTo(tensor->states[State::Weights], *tensor->states[State::Module], job_)) {
                    mismatched.tensors.push_back(tensor->name);
                }
            } catch (const Error& error) {
                addUnreadable(error, tensor->name);
            }
        }
        for (Finding* finding : {&nonFinite, &mismatched, &nonFiniteBuffers, &zero, &large}) {
            if (!finding->tensors.empty()) findings_.push_back(std::move(*finding));
        }
    }

    void checkSharedWeights() {
        job_.beginPhase("Checking shared weights", 0);
        try {
            for (const SharedPair& pair : declaredPairs(checkpoint_)) {
                const Verdict verdict = judge(pair, job_);
                if (verdict.kind == Verdict::Kind::Different)
                    findings_.push_back(findingOfDrift(pair, verdict));
            }
            for (const SharedPair& pair : findTwins(checkpoint_, job_)) {
                findings_.push_back(
                    {Severity::Note,
                     "equal-tensors",
                     fmt::format("{} and {} are equal, though nothing ties them. Both are kept.",
                                 pair.firstName, pair.secondName),
                     {},
                     {pair.firstName, pair.secondName}});
            }
        } catch (const Error& error) {
            addUnreadable(error, {});
        }
    }

    void addUnreadable(const Error& error, const std::string& tensor) {
        auto known = std::ranges::find(findings_, std::string(error.what()), &Finding::message);
        if (known == findings_.end())
            known = findings_.insert(known, {Severity::Error, "damaged-file", error.what()});
        if (!tensor.empty()) known->tensors.push_back(tensor);
    }

    const Checkpoint& checkpoint_;
    Job& job_;
    Findings findings_;
};

}  // namespace

Findings check(const Checkpoint& checkpoint, Job& job) {
    return Checker(checkpoint, job).run();
}

}  // namespace lens
