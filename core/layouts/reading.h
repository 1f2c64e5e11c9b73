#pragma once

#include <mutex>
#include <unordered_map>

#include "core/base/error.h"
#include "core/base/job.h"
#include "core/model/checkpoint.h"

namespace lens {

/// A checkpoint while it is being opened: what every reader adds its files, findings and losses to.
/// `open` and `lose` may be called from several threads.
class Reading {
public:
    Reading(Checkpoint& checkpoint, Job& job) : checkpoint_(checkpoint), job_(job) {}

    Checkpoint& checkpoint() { return checkpoint_; }
    Job& job() { return job_; }

    /// Opens a file that tensors will be read from, so that an export can tell if it changes.
    InputFilePtr open(const fs::path& path);

    /// Lists a file for the file view.
    void list(CheckpointFile file);

    /// Becomes a finding that names the tensors it costs.
    LossPtr lose(std::string code, std::string message, fs::path file = {});

    void note(std::string code, std::string message, std::vector<std::string> tensors = {},
              fs::path file = {});
    void warn(std::string code, std::string message, std::vector<std::string> tensors = {},
              fs::path file = {});
    /// For a fault that leaves the list of tensors itself in doubt.
    void blockExport(std::string code, std::string message, std::vector<std::string> tensors = {},
                     fs::path file = {});

    /// The number of that group among the checkpoint's, adding it if it is new.
    int groupNumber(const Group& group);

    /// To be called once the tensors are final.
    void reportLosses();

private:
    Checkpoint& checkpoint_;
    Job& job_;
    std::mutex mutex_;
    std::vector<LossPtr> losses_;
};

}  // namespace lens
