// The file is what Lightning saves with `save_weights_only`: the weights under `state_dict`, and beside them
// the epoch, the step, the hyper-parameters and whatever the module added in `on_save_checkpoint`, which its
// `on_load_checkpoint` will ask for. Tensors among those travel as items, so they are streamed and proved
// like the weights.

#include "core/export/lightning.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <unordered_map>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/container.h"
#include "core/formats/pickle_copy.h"
#include "core/formats/torch_archive.h"
#include "core/formats/torch_writer.h"
#include "core/formats/trainer_keys.h"
#include "core/model/nodes.h"

namespace lens {

using pickle::Value;

struct LightningState {
    struct LeftOut {
        std::string name;
        std::string obstacle;
        bool isArgument = false;  // of the module's constructor
    };

    explicit LightningState(const InputFilePtr& file) : archive(file) {}

    TorchArchive archive;
    std::vector<Value::Entry> entries;
    std::optional<std::vector<Value::Entry>> hyperParameters;  // if they are a dict
    std::vector<LeftOut> leftOut;
    std::vector<std::string> classes;
    TensorTable tensors;                // each named after its node
    std::vector<std::string> wrappers;  // prefixes, of which the names may have one
};

namespace {

constexpr std::string_view kHyperParametersKey = "hyper_parameters";

std::string nameOfCarried(Value tensor) {
    return fmt::format("tensor {} of the client state", tensor.id());
}

bool isCarried(const LightningState& state, const Item& item) {
    return state.tensors.find(item.origin->name) == item.origin;
}

bool isOnlyForTraining(std::string_view key) {
    return key == "optimizer_states" || key == "lr_schedulers" || key == "callbacks";
}

class StateReader {
public:
    StateReader(LightningState& state, bool isOfDeepSpeed) : state_(state), isOfDeepSpeed_(isOfDeepSpeed) {}

    void read() {
        for (const Value::Entry& entry : state_.archive.root().entries()) {
            const std::string_view key = entry.key.text().value_or("");
            if (key == "state_dict" || isOnlyForTraining(key) || (isOfDeepSpeed_ && isDeepSpeedsKey(key)))
                continue;
            if (key == kHyperParametersKey && entry.value.isDict()) {
                readHyperParameters(entry.value);
            } else if (accepts(entry, /*isArgument=*/false)) {
                state_.entries.push_back(entry);
            }
        }
        state_.classes.assign(survey_.classes().begin(), survey_.classes().end());
        for (const Value& value : survey_.tensors()) {
            Tensor& tensor = state_.tensors[nameOfCarried(value)];
            tensor.kind = TensorKind::Buffer;
            tensor.states[State::Weights] = stored(*state_.archive.tensor(value));
        }
    }

private:
    void readHyperParameters(Value dict) {
        state_.hyperParameters.emplace();
        for (const Value::Entry& entry : dict.entries()) {
            if (accepts(entry, /*isArgument=*/true)) state_.hyperParameters->push_back(entry);
        }
    }

    bool accepts(const Value::Entry& entry, bool isArgument) {
        // A module that DeepSpeed saved has 16-bit parameters, which would round the masters as they load.
        const bool mayHoldParameters = !(isArgument && isOfDeepSpeed_);
        std::optional<std::string> obstacle = survey_.obstacleIn(entry.key, mayHoldParameters);
        if (!obstacle) obstacle = survey_.obstacleIn(entry.value, mayHoldParameters);
        if (obstacle)
            state_.leftOut.push_back({std::string(entry.key.text().value_or("?")), *obstacle, isArgument});
        return !obstacle;
    }

    LightningState& state_;
    bool isOfDeepSpeed_;
    pickle::Survey survey_;
};

std::string pickleOf(const LightningState& state, const std::vector<ShardEntry>& entries) {
    using pickle::Op;
    pickle::Writer writer;
    std::unordered_map<std::string_view, int64_t> carried;
    writer.op(Op::EmptyDict).text("state_dict").emptyOrderedDict();
    for (int64_t storage = 0; storage < std::ssize(entries); ++storage) {
        const auto& [item, aliases] = entries[storage];
        if (isCarried(state, item)) {
            carried.emplace(item.origin->name, storage);
        } else {
            addToStateDict(writer, {item.name, aliases, item.dtype(), item.source->shape()}, storage);
        }
    }
    writer.op(Op::SetItem);

    const auto writeTensor = [&](Value tensor) {
        const int64_t storage = carried.at(nameOfCarried(tensor));
        writer.tensor(entries[storage].item.dtype(), entries[storage].item.source->shape(), storage);
    };
    pickle::Copier copier(writer, {.writeTensor = writeTensor});
    const auto copyAll = [&](const std::vector<Value::Entry>& pairs) {
        for (const auto& [key, value] : pairs) {
            copier.copy(key);
            copier.copy(value);
            writer.op(Op::SetItem);
        }
    };
    copyAll(state.entries);
    if (state.hyperParameters) {
        writer.text(kHyperParametersKey).op(Op::EmptyDict);
        copyAll(*state.hyperParameters);
        writer.op(Op::SetItem);
    }
    return writer.finish();
}

std::string loadingCodeFor(const LightningState& state, const fs::path& file, bool isPartial) {
    static const RE2 kIdentifier(R"([A-Za-z_]\w*)");  // the line is for pasting
    std::string arguments = pythonLiteral(file);
    if (isPartial) arguments += ", strict=False";
    if (!state.classes.empty()) arguments += ", weights_only=False";
    for (const LightningState::LeftOut& value : state.leftOut) {
        if (value.isArgument && RE2::FullMatch(value.name, kIdentifier))
            arguments += fmt::format(", {0}={0}", value.name);
    }
    return fmt::format("model = YourLightningModule.load_from_checkpoint({})", arguments);
}

Findings findingsOf(const LightningState& state) {
    Findings findings;
    for (const auto& [name, obstacle, isArgument] : state.leftOut) {
        findings.emplace_back(Code::NotCarried,
                              fmt::format("The {} '{}' holds {}, and is left out. {}",
                                          isArgument ? "hyper-parameter" : "entry", name, obstacle,
                                          isArgument ? "Pass it to load_from_checkpoint."
                                                     : "Keep the checkpoint if the module needs it."));
    }
    if (!state.classes.empty()) {
        findings.emplace_back(Code::PythonObjects,
                              fmt::format("Like the checkpoint, the file names {}, which loading it imports. "
                                          "Load it only if you trust the checkpoint.",
                                          listNames(state.classes)));
    }
    return findings;
}

class LightningFile final : public SingleFile {
public:
    using SingleFile::SingleFile;

    std::vector<Shard> pack(const ExportInputs& inputs, StateDict items, const OutputFormat& format,
                            int64_t mostBytes) const override {
        std::vector<Shard> shards = SingleFile::pack(inputs, std::move(items), format, mostBytes);
        Shard& file = shards.front();
        std::vector<int64_t> storageBytes;
        storageBytes.reserve(file.entries.size());
        for (const ShardEntry& entry : file.entries) storageBytes.push_back(entry.bytes());
        try {
            file.layout = layOutTorchArchive(pickleOf(*inputs.lightning, file.entries), storageBytes);
        } catch (const Malformed& fault) {
            throwCorrupt(*inputs.lightning->archive.file(), fault.what());
        }
        return shards;
    }

    Extras extrasFor(const ExportInputs& inputs, const ExportOptions& options,
                     const StateDict& /*items*/) const override {
        const bool isPartial = mayLackTensors(inputs, options);
        Extras extras{.findings = findingsOf(*inputs.lightning),
                      .loadingCode = loadingCodeFor(*inputs.lightning, options.destination, isPartial),
                      .purpose = "A Lightning checkpoint, for load_from_checkpoint"};
        if (isPartial) {
            extras.findings.emplace_back(Code::PartialModel,
                                         "The file may lack some of the module's tensors, "
                                         "which then stay as its constructor makes them.");
        }
        return extras;
    }
};

}  // namespace

std::shared_ptr<const LightningState> readLightningState(const Checkpoint& checkpoint) {
    if (!checkpoint.facts.isLightning) {
        throw Error(
            Code::FormatCannotHold,
            "{} was not saved by Lightning's Trainer: it has no {}, and so no hyper-parameters to build a "
            "module from. Export a state dict, and pass that to load_state_dict.",
            checkpoint.location.path.string(), kLightningVersionKey)
            .withRemedy(Remedy::ChooseBinFormat);
    }
    auto state = std::make_shared<LightningState>(checkpoint.clientStateFile);
    const bool isOfDeepSpeed = state->archive.root().contains("dp_world_size");
    try {
        StateReader(*state, isOfDeepSpeed).read();
    } catch (const Malformed& fault) {
        throwCorrupt(*checkpoint.clientStateFile, fault.what());
    }
    // Before 2.1, Lightning wrapped the module that it gave to DeepSpeed.
    state->wrappers.emplace_back("_forward_module.");
    if (isOfDeepSpeed && state->archive.root()[kLightningVersionKey].text()->starts_with("1."))
        state->wrappers.emplace_back("module.");
    return state;
}

Transform carryLightningState(const std::shared_ptr<const LightningState>& state) {
    const auto apply = [state](StateDict items, Findings& /*findings*/) {
        const auto wrapper = std::ranges::find_if(state->wrappers, [&](const std::string& prefix) {
            return std::ranges::all_of(items,
                                       [&](const Item& item) { return item.name.starts_with(prefix); });
        });
        if (wrapper != state->wrappers.end()) {
            for (Item& item : items) item.name.erase(0, wrapper->size());
        }
        for (const Tensor& tensor : state->tensors)
            items.push_back({tensor.name, tensor.states[State::Weights], &tensor, tensor.weights().dtype()});
        return items;
    };
    return {"carry Lightning's state", apply};
}

std::shared_ptr<const Package> lightningPackage(std::string fileName) {
    return std::make_shared<LightningFile>(std::move(fileName));
}

}  // namespace lens
