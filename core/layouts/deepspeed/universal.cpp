#include "core/layouts/deepspeed/universal.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/formats/universal_layout.h"
#include "core/io/folder.h"
#include "core/layouts/deepspeed/universal_file.h"
#include "core/layouts/deepspeed/universal_witnesses.h"
#include "core/model/nodes.h"

namespace lens::deepspeed {
namespace {

/// The converter does not copy expert files.
void requireWhatWasNotConverted(const ModelRank& rank) {
    const ModelFile& model = rank.model;
    if (!model.expertCounts.empty() || model.flatGroups.empty()) {
        throw Error(Code::UnsupportedLayout,
                    "{} is a universal checkpoint with experts, or with no list of parameters, "
                    "so it cannot be told complete. Open the checkpoint that it was converted from.",
                    rank.folder().string())
            .inFile(rank.folder());
    }
}

/// The converter trusts the slice maps, which are wrong under round robin. Null if that did no harm.
LossPtr loseIfScrambled(const ModelRank& rank) {
    const bool wasDealt = zeroSetting(rank.model.config, "round_robin_gradients") == true;
    if (!wasDealt || rank.run.isStage3 || rank.model.dataRanks == 1) return nullptr;
    const std::string message =
        fmt::format("{} was converted from a run with round_robin_gradients, "
                    "which DeepSpeed's converter scrambles. Open the original checkpoint.",
                    rank.folder().string());
    return rank.reading.lose({Code::Scrambled, message, rank.folder()});
}

fs::path settingsFileOf(const ModelRank& rank) {
    return rank.folder() / kUniversalSettingsFile;
}

/// Without tensor parallelism no join follows, so the copy must lose a vocabulary's padding here.
SourcePtr copyFor(const Source& master, const SourcePtr& copy) {
    if (!copy || copy->shape() == master.shape()) return copy;
    Shape cut = copy->shape();
    if (cut.empty() || master.shape().empty()) return nullptr;
    cut[0] = std::min(cut[0], master.shape()[0]);
    return cut == master.shape() ? slice(copy, 0, {0, cut[0]}) : nullptr;
}

}  // namespace

void UniversalReader::addMasters(const ModelRank& rank) {
    requireWhatWasNotConverted(rank);
    if (parameters_.empty()) survey(rank);

    const int tensorRanks = rank.run.grid.tensorRanks;
    const int tensorRank = rank.number % tensorRanks;
    const std::vector<OptimizerGroup> groups = groupOfEachMember(groups_, rank.model.flatGroups.size());
    for (size_t index = 0; index < groups.size(); ++index) {
        const int group = rank.reading.groupNumber(groups[index].settings);
        for (const NamedShape& member : rank.model.flatGroups[index]) {
            rank.reading.job().throwIfCancelled();
            Parameter& parameter = parameters_.at(member.name);
            if (parameter.states.empty())
                parameter.states = readStates(rank, member.name, parameter.sliceShapes);

            Tensor& tensor = rank.table[member.name];
            const SourcePtr copy = tensor.states[State::Module];
            tensor.states = parameter.states[tensorRank];
            tensor.states[State::Module] = tensorRanks > 1 ? copy : copyFor(tensor.weights(), copy);
            tensor.group = group;
        }
        if (tensorRank == 0 && lacksLayerFiles(rank.run))
            holdStepsTogether(rank, rank.model.flatGroups[index]);
    }
    if (rank.number == 0) holdAgainstFirstShards(rank, firstShards_, settingsFileOf(rank));
}

void UniversalReader::survey(const ModelRank& rank) {
    scrambled_ = loseIfScrambled(rank);
    readSettings(rank, settingsFileOf(rank));
    const ModelGrid& grid = rank.run.grid;
    for (size_t number = 0; number < grid.models.size(); ++number) {
        if (!grid.models[number]) continue;
        for (const NamedShapes& group : grid.models[number]->flatGroups) {
            for (const auto& [name, shape] : group) {
                std::vector<Shape>& shapes = parameters_[name].sliceShapes;
                shapes.resize(grid.tensorRanks, shape);  // which stands in for a lost rank's
                shapes[number % grid.tensorRanks] = shape;
            }
        }
    }
}

void UniversalReader::readSettings(const ModelRank& rank, const fs::path& file) {
    try {
        const TorchArchive archive(openInput(file));
        rank.reading.list({.path = file, .role = "optimizer settings"});
        groups_ = readOptimizerGroups(archive, archive.root()["param_groups"]);
        for (const pickle::Value& shard : archive.root()["fp32_flat_groups"].items()) {
            const auto tensor = archive.tensor(shard);
            firstShards_.push_back(tensor ? stored(*tensor) : nullptr);
        }
    } catch (const Error& error) {
        rank.reading.lose(damageIn(file, error));
    }
}

std::vector<States> UniversalReader::readStates(const ModelRank& rank, const std::string& name,
                                                const std::vector<Shape>& shapes) const {
    if (!isPlainName(name)) {
        throw Error(Code::DamagedFile,
                    "{} names a parameter '{}', which is no folder's name. Do not trust this checkpoint.",
                    rank.model.path.string(), name)
            .inFile(rank.model.path);
    }
    const auto lostTo = [&](const LossPtr& loss) {
        Slices slices;
        for (const Shape& shape : shapes) slices.push_back(missing(loss, DType::F32, shape));
        return slices;
    };
    std::vector<States> byRank(shapes.size());
    for (const State state : kOptimizerStates) {
        const fs::path path = universalFileOf(rank, name, state);
        if (state != State::Weights && (scrambled_ || !nameExists(path))) continue;
        Slices slices;
        try {
            slices = scrambled_ ? lostTo(scrambled_) : readUniversalFile(rank, path, shapes);
        } catch (const Error& error) {
            slices = lostTo(rank.reading.lose(damageIn(path, error)));
        }
        for (size_t tensorRank = 0; tensorRank < byRank.size(); ++tensorRank)
            byRank[tensorRank][state] = slices[tensorRank];
    }
    return byRank;
}

}  // namespace lens::deepspeed
