#include "core/export/universal/package.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/export/universal/caveats.h"
#include "core/export/universal/settings_file.h"
#include "core/export/universal/trainer_files.h"
#include "core/formats/torch_writer.h"
#include "core/formats/trainer_state.h"
#include "core/formats/universal_layout.h"

namespace lens {
namespace {

/// {"param": tensor}, as stages 1 and 2 take no bare tensor.
Shard stateFileOf(Item item, State state, const fs::path& tag) {
    pickle::Writer writer;
    writer.op(pickle::Op::EmptyDict).text("param");
    writer.tensor(item.dtype(), universalShapeOf(item.source->shape()), 0).op(pickle::Op::SetItem);
    const std::string_view stem = universalStemOf(state);
    Shard file{.name = tag / universalFileName(item.origin->name, stem), .entries = {{std::move(item)}}};
    file.layout = layOutTorchArchive(writer.finish(), std::array{file.dataBytes()}, stem);
    return file;
}

Shard modelFileOf(const UniversalState& state, const StateDict& storages, std::string_view stem) {
    Shard file{.name = fmt::format("{}/{}.pt", state.tag, stem)};
    std::vector<int64_t> sizes;
    for (const Item& storage : storages) {
        file.entries.push_back({storage});
        sizes.push_back(storage.source->bytes());
    }
    file.layout = layOutTorchArchive(state.modelFile.pickled, sizes, stem);
    return file;
}

std::string codeToResume(const RunFacts& facts, const UniversalState& state,
                         const std::vector<SideFile>& files, const fs::path& folder) {
    const std::string path = pythonLiteral(folder);
    if (std::ranges::count(files, kTrainerStateFile, &SideFile::name) > 0)
        return fmt::format("trainer.train(resume_from_checkpoint={})", path);
    if (state.tag.starts_with("pytorch_model")) return fmt::format("accelerator.load_state({})", path);
    if (!facts.zeroStage)
        return fmt::format("engine.load_checkpoint({}, load_lr_scheduler_states=False)", path);
    if (facts.isLightning) return fmt::format("trainer.fit(model, ckpt_path={})", path);
    return fmt::format("engine.load_checkpoint({})", path);
}

class UniversalCheckpoint final : public Package {
public:
    std::string weightsName(const OutputFormat& /*format*/) const override {
        return std::string(kLatestUniversalFile);
    }
    bool mayBeSharded() const override { return false; }
    std::string_view receiptKind() const override { return kUniversalFormat; }

    std::vector<Shard> pack(const ExportInputs& inputs, StateDict items, const OutputFormat& format,
                            int64_t /*mostBytes*/) const override {
        const UniversalState& state = *inputs.universal;
        std::vector<Shard> files;
        StateDict untrained;
        StateDict storages;
        for (Item& item : items) {
            if (hasUniversalFolder(*item.origin)) {
                const State next = kOptimizerStates[files.size() % kOptimizerStates.size()];
                files.push_back(stateFileOf(std::move(item), next, state.tag));
            } else {
                const bool isStorage = state.modelFile.storages.find(item.name) == item.origin;
                (isStorage ? storages : untrained).push_back(std::move(item));
            }
        }
        if (!untrained.empty()) {
            const std::string name = fs::path(state.tag) / kUntrainedFile;
            files.push_back(
                std::move(packIntoShards(std::move(untrained), format, name, kNoShardLimit).front()));
        }
        for (const std::string_view stem : kUniversalModelStems)
            files.push_back(modelFileOf(state, storages, stem));
        return files;
    }

    Extras extrasFor(const ExportInputs& inputs, const ExportOptions& options,
                     const StateDict& items) const override {
        const Checkpoint& checkpoint = *inputs.checkpoint;
        const UniversalState& state = *inputs.universal;
        const fs::path tag = state.tag;
        Extras extras{
            .purpose = "A universal checkpoint, for DeepSpeed on any number of GPUs, at stage 1, 2 or 3",
            .configLine = R"("checkpoint": {"load_universal": true})",
            .caveats = caveatsOfUniversal(checkpoint, state, items, options.destination / tag)};
        extras.files = filesBesideStep(checkpoint, options, extras.caveats);
        extras.loadingCode = codeToResume(checkpoint.facts, state, extras.files, options.destination);
        sortWorstFirst(extras.caveats);

        const std::string step = stepFileOf(state);
        for (const Tensor& tensor : checkpoint.tensors) {
            if (hasUniversalFolder(tensor))
                extras.files.push_back(SideFile::with(
                    (tag / universalFileName(tensor.name, kUniversalStepStem)).native(), step));
        }
        // These are installed last, and no loader starts without them.
        extras.files.push_back(SideFile::with((tag / kUniversalSettingsFile).native(),
                                              settingsFileOf(checkpoint, state, items)));
        extras.files.push_back(SideFile::with(kLatestUniversalFile, state.tag));
        return extras;
    }
};

}  // namespace

std::shared_ptr<const Package> universalPackage() {
    return std::make_shared<UniversalCheckpoint>();
}

}  // namespace lens
