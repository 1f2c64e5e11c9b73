#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/model/adam_record.h"
#include "core/model/tensor.h"
#include "core/values/run.h"

namespace lens {

/// A claim that two names are one tensor, and who makes it.
struct Tie {
    std::string alias;  // absent from the tensors if an export dropped it
    std::string owner;
    std::vector<std::string> evidence;  // sentences, by the reader: what its files say
    std::optional<bool> inConfig;  // `tie_word_embeddings`, if this is the head and config.json has that key
};

struct Checkpoint;
using CheckpointPtr = std::shared_ptr<const Checkpoint>;

/// A dict of tensors that a file keeps as a model of its own, such as averaged weights in the client state.
struct SavedModel {
    std::string name;  // its path in the file: "ema.params"
    TensorTable tensors;
    std::vector<Tie> ties;
    bool isMain = false;     // the trained model of a file that also holds training state
    bool isUnnamed = false;  // a list, while it is being read
    Findings findings;       // about these tensors, under these names
    CheckpointPtr ownSave;   // if it was saved to a folder of its own, with a config of its own
};

/// All that is known without reading weights. Immutable once opened, and so shared freely between threads.
struct Checkpoint {
    Location location;
    RunFacts facts;
    bool hasModelConfig = false;  // a config.json lies beside it

    std::vector<Group> groups;
    TensorTable tensors;
    std::vector<Tie> ties;
    std::map<std::string, std::string> ownersOfDropped;  // by alias, for the ties whose alias is no tensor
    std::vector<SavedModel> savedModels;
    std::string modelName;          // by which `tensors` are chosen from among those, if they are one model
    InputFilePtr clientStateFile;   // the torch file that has what the trainer saved beside the weights
    ReadAdamRecord readAdamRecord;  // empty if its family saves no optimizer
    std::vector<CheckpointFile> files;
    std::vector<CheckpointFile> absentFiles;
    std::map<fs::path, std::vector<Range>> archivesInFiles;  // where a file is many torch files, end to end
    std::vector<InputFilePtr> inputs;
    Findings findings;
    std::set<std::string> unprovable;  // what the files do not record: "the order of the ranks"

    /// The tensor whose data a name stands for. A head that an export dropped still counts, as its config
    /// ties it back. Null for an unknown name.
    const Tensor* findOrTied(const std::string& name) const;
    /// For an alias, the tensor that has its copies and needs its proofs; for any other, itself.
    const Tensor& ownerOf(const Tensor& tensor) const;
    /// The saved model that was trained; null if there is none among them.
    const SavedModel* mainModel() const;
    /// Throws if the checkpoint has no such tensor, state, copy or part.
    SourcePtr sourceOf(const TensorKey& key) const;
    /// Throws if a file was replaced or rewritten since it was opened.
    void verifyUnchanged() const;
};

/// The names of those that are not the main one.
std::vector<std::string> namesOfOtherModels(const std::vector<SavedModel>& models);

/// The same checkpoint, with one of its saved models as its tensors and ties.
CheckpointPtr withSavedModel(const CheckpointPtr& checkpoint, const SavedModel& model);

/// The nearest config or tokenizer file of that name; empty if there is none.
fs::path findSideFile(const Location& location, std::string_view name);

}  // namespace lens
