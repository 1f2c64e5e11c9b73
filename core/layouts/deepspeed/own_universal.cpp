#include "core/layouts/deepspeed/own_universal.h"

#include <unordered_map>

#include "core/formats/container.h"
#include "core/formats/universal_layout.h"
#include "core/io/folder.h"
#include "core/layouts/deepspeed/adam.h"
#include "core/layouts/deepspeed/client_models.h"
#include "core/layouts/deepspeed/optimizer_state.h"
#include "core/layouts/deepspeed/universal_file.h"
#include "core/layouts/deepspeed/universal_witnesses.h"
#include "core/model/nodes.h"

namespace lens::deepspeed {
namespace {

using Member = UniversalRecord::Member;

/// Null unless they have our record.
std::unique_ptr<const TorchArchive> openOwnSettings(Reading& reading, const RankFiles& files) {
    using enum RankFile::Role;
    if (files.has(Optimizer) || !isFolder(files.folder / "zero")) return nullptr;
    const fs::path path = files.folder / kUniversalSettingsFile;
    try {
        auto settings = std::make_unique<const TorchArchive>(reading.open(path));
        return settings->root().contains(UniversalRecord::kKey) ? std::move(settings) : nullptr;
    } catch (const Error&) {
        if (files.has(Model) && files.has(Stage3Model)) throw;  // only ours have both
        return nullptr;
    }
}

UniversalRecord recordIn(const TorchArchive& settings) {
    try {
        return UniversalRecord::parse(settings.root()[UniversalRecord::kKey].text().value_or(""));
    } catch (const Malformed& fault) {
        throwCorrupt(*settings.file(), fault.what());
    }
}

class OwnUniversalReader {
public:
    OwnUniversalReader(const ModelRank& rank, const TorchArchive& settings)
        : rank_(rank),
          reading_(rank.reading),
          groups_(readOptimizerGroups(settings, settings.root()["param_groups"])) {}

    /// Returns the ties.
    std::vector<Tie> addTensors(const UniversalRecord& record) {
        const std::map<int, int> groups = addGroups(record);
        NamedShapes trained;
        for (const Member& member : record.members) {
            reading_.job().throwIfCancelled();
            Tensor& tensor = rank_.table[member.name];
            tensor.kind = member.kind;
            tensor.isStoredByName = record.isStoredByName;
            if (!member.owner.empty()) continue;
            if (member.group < 0) {
                tensor.states[State::Weights] = tensor.states[State::Module] = untrained(member);
                continue;
            }
            tensor.group = groups.at(member.group);
            for (const State state : kOptimizerStates) tensor.states[state] = stateOf(member, state);
            trained.push_back({member.name, member.shape});
        }
        holdStepsTogether(rank_, trained);
        return addAliases(record);
    }

private:
    /// Those that train something. Returns their numbers in the checkpoint, by their places in the optimizer.
    std::map<int, int> addGroups(const UniversalRecord& record) const {
        std::map<int, int> numbers;
        for (const Member& member : record.members) {
            if (member.group >= std::ssize(groups_))
                throw Malformed("{} is in no group of the optimizer's", member.name);
            if (member.group >= 0) numbers[member.group] = 0;
        }
        for (auto& [place, number] : numbers) number = reading_.groupNumber(groups_[place].settings);
        return numbers;
    }

    SourcePtr stateOf(const Member& member, State state) const {
        const fs::path path = universalFileOf(rank_, member.name, state);
        try {
            return excerpt(readUniversalFile(rank_, path, {universalShapeOf(member.shape)})[0], 0,
                           member.shape);
        } catch (const Error& error) {
            return missing(reading_.lose(damageIn(path, error)), DType::F32, member.shape);
        }
    }

    SourcePtr untrained(const Member& member) {
        const fs::path path = rank_.folder() / kUntrainedFile;
        try {
            if (!lossOfUntrained_ && untrained_.empty()) readUntrained(path);
            const auto found = untrained_.find(member.name);
            if (found != untrained_.end() && found->second.shape == member.shape)
                return stored(found->second);
            throw Error(Code::DamagedFile,
                        "{} should hold {} ({}), and does not. Convert the checkpoint again.", path.string(),
                        member.name, formatShape(member.shape));
        } catch (const Error& error) {
            if (!lossOfUntrained_) lossOfUntrained_ = reading_.lose(damageIn(path, error));
            return missing(lossOfUntrained_, member.dtype, member.shape);
        }
    }

    void readUntrained(const fs::path& path) {
        const TorchArchive archive(reading_.open(path));
        reading_.list({.path = path, .role = "frozen weights and buffers"});
        for (const auto& [name, value] : archive.root().entries()) {
            if (auto tensor = archive.tensor(value))
                untrained_.emplace(name.text().value_or(""), std::move(*tensor));
        }
    }

    std::vector<Tie> addAliases(const UniversalRecord& record) const {
        std::vector<Tie> ties;
        for (const Member& member : record.members) {
            if (member.owner.empty()) continue;
            const Tensor* owner = rank_.table.find(member.owner);
            if (owner == nullptr || owner->isAlias() || !owner->states[State::Weights])
                throw Malformed("{} is tied to no tensor", member.name);
            Tensor& alias = *rank_.table.find(member.name);
            alias.group = owner->group;
            alias.states = owner->states;
            alias.owner = owner->name;
            ties.push_back({alias.name,
                            owner->name,
                            {"They were one tensor in the checkpoint that this was made from."}});
        }
        return ties;
    }

    const ModelRank& rank_;
    Reading& reading_;
    std::vector<OptimizerGroup> groups_;
    std::unordered_map<std::string, StoredTensor> untrained_;
    LossPtr lossOfUntrained_;
};

}  // namespace

std::optional<Contents> readOwnUniversal(Reading& reading, const RankFiles& files) {
    const std::unique_ptr<const TorchArchive> settings = openOwnSettings(reading, files);
    if (!settings) return std::nullopt;
    const UniversalRecord record = recordIn(*settings);
    reading.list({.path = settings->file()->path(), .role = "optimizer settings"});
    for (const RankFile& file : files.all) reading.list(file.listed());
    RankFiles surveyed = files;
    if (files.has(RankFile::Role::Model))  // the other is a copy
        std::erase_if(surveyed.all, [](const RankFile& file) { return file.role != RankFile::Role::Model; });

    SavedRun run = surveyRun(reading, std::move(surveyed));
    run.facts.zeroStage = record.zeroStage;
    run.facts.precision = record.precision;
    run.facts.layout =
        record.zeroStage ? fmt::format("Universal, from stage {}", *record.zeroStage) : "Universal";
    Contents contents{
        .facts = run.facts, .clientStateFile = run.grid.first().file, .readAdamRecord = adamRecordOf(run)};
    std::vector<std::string> extraState;
    const ModelRank rank{reading, run, run.grid.first(), 0, contents.tensors, extraState};
    contents.ties = OwnUniversalReader(rank, *settings).addTensors(record);
    contents.savedModels = modelsInClientState(reading, run, contents.tensors);
    for (const Finding& gap : record.gaps) reading.report(gap);
    return contents;
}

}  // namespace lens::deepspeed
