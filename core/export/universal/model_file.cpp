// A scheduler's state and the client state can be any Python objects. They are copied as records, like a copy
// of the file would have them: nothing that they name is judged, looked up or called.

#include "core/export/universal/model_file.h"

#include <re2/re2.h>

#include <unordered_map>

#include "core/base/error.h"
#include "core/formats/pickle_copy.h"
#include "core/formats/pickle_json.h"
#include "core/formats/trainer_keys.h"
#include "core/model/nodes.h"

namespace lens {
namespace {

/// The model, and how it was spread over the ranks.
bool isOfOldLayout(std::string_view key) {
    static const RE2 kKey(
        "module|optimizer|buffer_names|param_shapes|frozen_param_(shapes|fragments)|shared_params"
        "|mp_world_size|checkpoint_parallel_dimensions|universal_checkpoint_info");
    return RE2::FullMatch(key, kKey);
}

/// Sets its entries in the dict that is on top of the writer's stack.
void copyRunState(const TorchArchive& archive, pickle::Writer& writer, ModelFileCopy& copy) {
    std::unordered_map<const Storage*, int64_t> keys;
    const auto writeStorage = [&](pickle::Value id) {
        const StoragePtr& storage = archive.storageOf(id);
        const auto [key, isNew] = keys.try_emplace(storage.get(), std::ssize(keys));
        if (isNew) {
            Tensor& bytes = copy.storages[fmt::format("storage {} of the client state", key->second)];
            bytes.kind = TensorKind::Buffer;
            bytes.states[State::Weights] =
                stored(StoredTensor::contiguous(storage, DType::U8, {storage->bytes()}));
        }
        const pickle::Value fields = id.arguments();
        const std::string_view type = fields.at(1).className();
        const size_t dot = type.rfind('.');
        writer.storage(type.substr(0, dot), type.substr(dot + 1), key->second,
                       fields.at(4).integer().value_or(0));
    };
    pickle::Copier copier(writer, {.writeStorage = writeStorage});
    for (const auto& [key, value] : archive.root().entries()) {
        const std::string_view name = key.text().value_or("?");
        if (isOfOldLayout(name)) continue;
        if (!isDeepSpeedsKey(name)) copy.clientKeys.emplace_back(name);
        copier.copy(key);
        copier.copy(value);
        writer.op(pickle::Op::SetItem);
    }
    copy.hasScheduler = !archive.root()["lr_scheduler"].isNone();
}

}  // namespace

ModelFileCopy copyModelFile(const Checkpoint& checkpoint, int64_t step) {
    ModelFileCopy copy;
    pickle::Writer writer;
    // What the run saved takes the place of these.
    pickle::writeJson({{"module", Json::object()},
                       {"optimizer", nullptr},
                       {"lr_scheduler", nullptr},
                       {"global_steps", step},
                       {"skipped_steps", 0},
                       {"dp_world_size", checkpoint.facts.grid.data},
                       {"mp_world_size", 1}},
                      writer);
    if (checkpoint.facts.knowsTraining()) {
        try {
            copyRunState(TorchArchive(checkpoint.clientStateFile), writer, copy);
        } catch (const Malformed& fault) {
            throw Error(Code::CannotResume, "The client state in {} cannot be carried over: {}.",
                        checkpoint.clientStateFile->path().string(), fault.what())
                .inFile(checkpoint.clientStateFile->path());
        }
    }
    copy.pickled = writer.finish();
    return copy;
}

}  // namespace lens
