#include "core/layouts/torch/rank_set.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "core/io/folder.h"
#include "core/layouts/torch/pieces.h"
#include "core/layouts/torch/rank_file.h"

namespace lens::torch {
namespace {

/// A save does not empty its folder, so one of another size may have left its files.
int worldSizeOf(Reading& reading, const SaveFolder& save) {
    std::set<int> sizes;
    for (const SavedFile& file : save.files) {
        if (file.name.kind() == SaveKind::RankFiles) sizes.insert(file.name.count);
    }
    if (sizes.size() == 1) return *sizes.begin();

    const fs::path config = save.find("fsdp_config.json");
    const Json recorded = isFile(config) ? member(readJsonFile(config), "world_size") : Json();
    for (const int size : sizes) {
        if (recorded != size) continue;
        reading.report(
            {Code::LeftoverFiles,
             fmt::format("{} records {}, so the files of another world size beside it were ignored.",
                         config.string(), plural(size, "rank"))});
        return size;
    }
    throw Error(Code::MixedRuns,
                "{} holds files of {} ranks and of {}, and no fsdp_config.json tells which were saved last. "
                "Move the others away.",
                save.path().string(), *sizes.begin(), *sizes.rbegin())
        .inFile(save.path());
}

/// The ranks' state dicts, name by name.
class RankUnion {
public:
    void add(const RankFile& file, const fs::path& path) {
        std::map<View, size_t> firstOfView;
        for (const RankFile::Item& item : file.items) {
            const auto [place, isNew] = places_.try_emplace(item.path, all_.size());
            if (isNew) all_.push_back({.entry = {item.path}});
            Gathered& gathered = all_[place->second];
            ++gathered.files;
            if (gathered.entry.obstacle.empty()) gathered.entry.obstacle = item.obstacle;
            if (!item.tensor) continue;
            addPieces(*item.tensor, path, gathered);
            if (item.tensor->pieces.empty()) continue;
            const size_t owner = firstOfView.try_emplace(viewOf(*item.tensor), place->second).first->second;
            gathered.owners.insert(item.tensor->pieces.size() == 1 ? owner : place->second);
        }
        ++files_;
    }

    /// If not, a rank may hold tensors that no other file even names, as a pipeline's stage does.
    bool runOneProgram(int worldSize) const {
        return meshRanks_ == worldSize &&
               std::ranges::all_of(all_, [this](const Gathered& one) { return one.files == files_; });
    }

    SavedState join(Joiner& joiner) && {
        SavedState state{.mesh = mesh_};
        for (auto& [entry, form, pieces, dispute, owners, files] : all_) {
            if (form && entry.obstacle.empty()) {
                if (dispute.empty()) joiner.join(entry, form->first, form->second, pieces);
                if (!dispute.empty()) joiner.lose(entry, form->first, form->second, dispute);
                if (owners.size() == 1 && *owners.begin() < state.entries.size())
                    entry.sameAs = *owners.begin();
            }
            state.entries.push_back(std::move(entry));
        }
        return state;
    }

private:
    using View = std::tuple<const Storage*, DType, int64_t, Shape, Shape, Shape, Shape>;

    struct Gathered {
        Entry entry;
        std::optional<std::pair<DType, Shape>> form;
        std::shared_ptr<Pieces> pieces = std::make_shared<Pieces>();
        std::string dispute;
        std::set<size_t> owners;  // for each rank, the first name that has the very same data
        int files = 0;
    };

    static View viewOf(const LocalTensor& tensor) {
        const auto& [corner, view] = tensor.pieces.front();
        return {view.storage.get(), view.dtype, view.offset, view.shape, view.strides, corner, tensor.shape};
    }

    void addPieces(const LocalTensor& tensor, const fs::path& file, Gathered& gathered) {
        if (!gathered.form) gathered.form.emplace(tensor.dtype, tensor.shape);
        const auto& [dtype, shape] = *gathered.form;
        if (gathered.dispute.empty() && (dtype != tensor.dtype || shape != tensor.shape)) {
            gathered.dispute = fmt::format("{} has {} of {}, where an earlier rank has {} of {}",
                                           file.filename().string(), formatShape(tensor.shape),
                                           nameOf(tensor.dtype), formatShape(shape), nameOf(dtype));
        }
        for (const auto& [corner, values] : tensor.pieces) gathered.pieces->add(corner, stored(values));
        const bool isFiner = tensor.meshRanks == meshRanks_ && tensor.mesh.size() > mesh_.size();
        if (tensor.meshRanks <= meshRanks_ && !isFiner) return;
        meshRanks_ = tensor.meshRanks;
        mesh_ = tensor.mesh;
    }

    std::map<std::vector<std::string>, size_t> places_;
    std::vector<Gathered> all_;
    int files_ = 0;
    int64_t meshRanks_ = 0;  // of the largest mesh
    std::string mesh_;
};

/// Another rank's model file still has its pieces right. Any other file throws.
void distrustIfRenamed(Reading& reading, const RankFile& file, const fs::path& path) {
    const std::optional<FileName> savedAs = FileName::parse(file.savedName + ".pt");
    if (!savedAs || savedAs->text() == path.filename()) return;
    const Finding finding(
        Code::RenamedRank,
        fmt::format("{} was saved as {}. Copy this save's files again, each under its own name.",
                    path.string(), savedAs->text()),
        path);
    if (savedAs->role != FileName::Role::Model) throw Error(finding);
    reading.distrust(finding);
}

/// A few at a time, as a parsed file is many times the size of what is kept of it. Returns their faults.
Findings readModelFiles(Reading& reading, const std::vector<CheckpointFile>& files, RankUnion& all) {
    constexpr size_t kAtOnce = 32;
    Findings faults;
    for (size_t first = 0; first < files.size(); first += kAtOnce) {
        std::vector<std::pair<RankFile, std::optional<Finding>>> attempts(
            std::min(kAtOnce, files.size() - first));
        reading.job().parallelFor(std::ssize(attempts), [&](int64_t index, int /*worker*/) {
            const fs::path& path = files[first + index].path;
            try {
                attempts[index].first = RankFile::read(reading.open(path));
                distrustIfRenamed(reading, attempts[index].first, path);
            } catch (const Error& error) {
                attempts[index].second = damageIn(path, error);
            }
        });
        for (size_t index = 0; index < attempts.size(); ++index) {
            const auto& [file, fault] = attempts[index];
            reading.list(files[first + index]);
            if (fault) {
                faults.push_back(*fault);
            } else {
                all.add(file, files[first + index].path);
            }
        }
    }
    return faults;
}

struct Roll {
    std::vector<CheckpointFile> present;
    std::vector<CheckpointFile> absent;
};

Roll callRoll(const SaveFolder& save, FileName::Role role, int worldSize, const std::string& listedAs) {
    Roll roll;
    for (int rank = 0; rank < worldSize; ++rank) {
        const fs::path path = save.find(FileName{.role = role, .rank = rank, .count = worldSize}.text());
        (nameExists(path) ? roll.present : roll.absent)
            .push_back({.path = path,
                        .role = listedAs,
                        .rank = rank,
                        .isUnreadOptimizer = role == FileName::Role::Optimizer});
    }
    return roll;
}

/// A rank writes this file last. If it is an earlier save's, so may its weights be.
void hearSchedulersStep(Reading& reading, const fs::path& file) {
    try {
        const TorchArchive archive(openInput(file));
        const std::optional<int64_t> step = archive.root()["lr_scheduler"]["last_epoch"].integer();
        if (!step) return;
        reading.hear({.file = file,
                      .claims = {{Subject::Step, {fmt::format("step {}", *step)}}},
                      .isEssential = true});
    } catch (const Error&) {
        return;  // the weights do not need it, and a check finds the damage
    }
}

/// Returns whether there is optimizer state. It has no names, so it is checked but not shown.
bool listTrainingState(Reading& reading, const SaveFolder& save, int worldSize) {
    const Roll optimizers = callRoll(save, FileName::Role::Optimizer, worldSize, "optimizer shard");
    const Roll extras = callRoll(save, FileName::Role::ExtraState, worldSize, "trainer state");
    reading.job().parallelFor(std::ssize(extras.present), [&](int64_t index, int /*worker*/) {
        hearSchedulersStep(reading, extras.present[index].path);
    });
    for (const Roll& roll : {optimizers, extras}) {
        for (const CheckpointFile& file : roll.present) reading.list(file);
        if (!roll.present.empty() && !roll.absent.empty())
            reading.lose(reportAbsent(reading, roll.absent, "other ranks saved such a file"));
    }
    if (const fs::path loader = save.path().parent_path() / "data.pt"; isFile(loader))
        reading.list({.path = loader, .role = "trainer state"});
    return optimizers.absent.empty();
}

}  // namespace

SavedState readRankFiles(Reading& reading, const SaveFolder& save) {
    const int worldSize = worldSizeOf(reading, save);
    const Roll models = callRoll(save, FileName::Role::Model, worldSize, "model shard");
    RankUnion all;
    Findings faults = readModelFiles(reading, models.present, all);
    const bool isAnyRead = faults.size() < models.present.size();
    if (!models.absent.empty())
        faults.push_back(reportAbsent(reading, models.absent, "the save is of " + plural(worldSize, "rank")));
    if (!isAnyRead) throw Error(faults.front());

    LossPtr causeOfHoles;
    if (!faults.empty() && all.runOneProgram(worldSize)) {
        causeOfHoles = reading.lose(faults.front());
        for (const Finding& fault : std::span(faults).subspan(1)) reading.report(fault.asWarning());
    } else if (!faults.empty()) {
        causeOfHoles = std::make_shared<const Loss>(faults.front());
        for (const Finding& fault : faults) reading.report(blocking(fault));
    }
    Joiner joiner(reading, save.path(), causeOfHoles);
    SavedState state = std::move(all).join(joiner);
    state.ranks = worldSize;
    state.hasUnreadOptimizer = listTrainingState(reading, save, worldSize);
    return state;
}

}  // namespace lens::torch
