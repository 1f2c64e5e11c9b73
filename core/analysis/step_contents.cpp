#include "core/analysis/step_contents.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/base/error.h"
#include "core/formats/spelling.h"
#include "core/formats/torch_archive.h"
#include "core/formats/weight_names.h"
#include "core/io/folder.h"
#include "core/transform/model_choice.h"
#include "core/values/proof.h"

namespace lens {
namespace {

std::string mainModelOf(const Checkpoint& checkpoint) {
    const SavedModel* main = checkpoint.mainModel();
    return main != nullptr ? main->name : "";
}

void addSizes(const Checkpoint& checkpoint, StepTrace& trace) {
    std::map<DType, int64_t> elementsIn;
    for (const Tensor& tensor : checkpoint.tensors) {
        if (tensor.isAlias()) continue;
        const Source& weights = tensor.weights();
        const bool isWeights = isOfModel(tensor, checkpoint);
        (isWeights ? trace.weightBytes : trace.optimizerBytes) += weights.bytes();
        for (const State moment : {State::ExpAvg, State::ExpAvgSq}) {
            if (tensor.states[moment]) trace.optimizerBytes += tensor.states[moment]->bytes();
        }
        if (isWeights && tensor.kind == TensorKind::Parameter && isFloating(weights.dtype()))
            elementsIn[weights.dtype()] += weights.count();
        weights.visitParts(weights.whole(), [&trace](const Part& part) {
            if (part.storage != nullptr && !part.storage->crc()) trace.hasChecksums = false;
        });
    }
    for (const CheckpointFile& file : checkpoint.files)
        trace.optimizerBytes += file.isUnreadOptimizer ? file.bytes : 0;
    const auto most =
        std::ranges::max_element(elementsIn, {}, [](const auto& entry) { return entry.second; });
    if (most != elementsIn.end()) trace.dtype = most->first;
}

/// Without ZeRO, the Trainer and accelerate save the optimizer in a file of its own.
void addOptimizerFile(const fs::path& path, StepTrace& trace) {
    const std::optional<FileIdentity> file = FileIdentity::of(path);
    if (!file) return;
    trace.optimizerBytes += file->bytes;
    try {
        const TorchArchive opens(openInput(path));
        trace.canResume = true;
    } catch (const Error& error) {
        const std::string message = fmt::format("Training cannot resume from this step. {}", error.what());
        trace.health.push_back(Finding(Code::DamagedFile, message, path).asWarning());
    }
}

/// Finds files of weights that are neither the opened ones nor a copy of them.
class OtherWeights {
public:
    OtherWeights(const RunStep& step, const Checkpoint& checkpoint)
        : root_(step.root), checkpoint_(checkpoint) {
        for (const CheckpointFile& file : checkpoint.files) opened_.insert(file.path);
    }

    /// As a path below the step; empty if there are none.
    fs::path first() const {
        std::error_code isGone;
        fs::recursive_directory_iterator entry(root_, fs::directory_options::skip_permission_denied, isGone);
        fs::path found;
        for (; entry != fs::recursive_directory_iterator(); entry.increment(isGone)) {
            const fs::path& path = entry->path();
            if (isAccountedFor(path)) {
                entry.disable_recursion_pending();
            } else if (isNamedLikeWeights(path) && isFile(path) && (found.empty() || path < found)) {
                found = path;
            }
        }
        return found.lexically_relative(root_);
    }

private:
    static bool isNamedLikeWeights(const fs::path& path) {
        const std::string name = path.filename();
        constexpr std::array kOtherFormats{".ckpt", ".distcp", ".gguf", ".onnx", ".npz", ".msgpack", ".h5"};
        return !name.starts_with('.') && !isTrainingStateName(name) &&
               (hasWeightsExtension(name) || std::ranges::count(kOtherFormats, path.extension()) > 0);
    }

    bool isAccountedFor(const fs::path& path) const {
        const fs::path& save = checkpoint_.location.path;
        // Its reader lists every file that it knows, and a script may save more into the same folder.
        if (checkpoint_.facts.isStateDict && !isFolder(path)) return opened_.contains(path);
        if (checkpoint_.facts.isStateDict) return nameExists(path / kReceiptFile);
        if (path == save || path == save.native() + "_universal" || opened_.contains(path)) return true;
        if (isFolder(path)) return nameExists(path / kReceiptFile);
        if (save == root_)
            return path.parent_path() == root_ || isFolder(root_ / "zero");  // the ranks' files
        // Beside its shards, a Trainer saves the same weights in 16 bits.
        const std::string name = path.filename();
        return checkpoint_.facts.isTrainingState && path.parent_path() == root_ &&
               isEntryFile(wholeNameOfShard(name).value_or(name));
    }

    const fs::path& root_;
    const Checkpoint& checkpoint_;
    std::set<fs::path> opened_;
};

std::string otherWeightsOf(const RunStep& step, const Checkpoint& checkpoint) {
    if (const auto names = namesOfOtherModels(checkpoint.savedModels); !names.empty()) return names.front();
    const std::vector<ModelInfo> models = modelsIn(checkpoint);
    const auto other = std::ranges::find(models, false, &ModelInfo::isUsual);
    if (models.size() > 1 && other != models.end()) return other->name;
    return step.isFile ? "" : OtherWeights(step, checkpoint).first().string();
}

}  // namespace

void describeContents(const RunStep& step, const Checkpoint& checkpoint, StepTrace& trace) {
    trace.mainModel = checkpoint.modelName.empty() ? mainModelOf(checkpoint) : checkpoint.modelName;
    trace.otherWeights = otherWeightsOf(step, checkpoint);
    addSizes(checkpoint, trace);
    trace.canResume = checkpoint.facts.knowsTraining()
                          ? !holds(checkpoint.findings, Code::SixteenBitOnly)
                          : checkpoint.facts.hasOptimizer || trace.optimizerBytes > 0;
    for (const char* name : {"optimizer.pt", "optimizer.bin"}) addOptimizerFile(step.root / name, trace);
}

bool isOfModel(const Tensor& tensor, const Checkpoint& checkpoint) {
    return isUnder(tensor.name, mainModelOf(checkpoint));
}

}  // namespace lens
