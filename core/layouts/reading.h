#pragma once

#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "core/base/error.h"
#include "core/base/job.h"
#include "core/io/input_file.h"
#include "core/layouts/witnesses.h"
#include "core/model/checkpoint.h"

namespace lens {

/// Collects what turns up while a checkpoint is opened: its files, findings, losses and groups.
/// `open`, `lose`, `distrust` and `hear` may be called from several threads.
class Reading {
public:
    explicit Reading(Job& job) : job_(job) {}

    Job& job() { return job_; }

    /// Opens a file that tensors will be read from, so that an export can tell if it changes.
    InputFilePtr open(const fs::path& path);

    /// Lists a file for the file view.
    void list(CheckpointFile file);
    /// The same for one that is many torch files end to end, each of which a check opens.
    void listWithArchives(const CheckpointFile& file, std::vector<Range> archives);
    /// Lists one that should be there, and is not.
    void listAbsent(CheckpointFile file) { absentFiles_.push_back(std::move(file)); }

    void report(Finding finding) { findings_.push_back(std::move(finding)); }
    bool hasErrors() const { return countOf(findings_, Severity::Error) > 0; }

    /// For a fault that costs data but no names. It is reported at the end, with the tensors that it costs.
    LossPtr lose(Loss loss);

    /// For a file that can be read, but records that it belongs elsewhere. Its data is used as usual. An
    /// export that reads the file refuses, or any export if the finding blocks, unless the user allows
    /// damage.
    void distrust(const Finding& finding);

    /// Takes down what a file records of itself. At the end, those that contradict the rest are distrusted.
    void hear(Witness witness);

    /// For what files of this kind usually record, and these do not. An export says so.
    void cannotProve(std::string subject) { unprovable_.insert(std::move(subject)); }

    /// For when reading fails: throws instead an earlier fault in a file, which is the likelier cause.
    void blameEarlierFault(const Error& failure) const;

    /// The number of that group among the checkpoint's, adding it if it is new.
    int groupNumber(const Group& group);
    bool hasGroups() const { return !groups_.empty(); }

    /// Hands all of it over, once the checkpoint's tensors are final.
    void moveInto(Checkpoint& checkpoint);

private:
    /// With the outcome of the vote, and without the files that are lost anyway.
    Findings allDoubts() const;
    void listFilesReportedAbsent();
    void reportLosses(const Checkpoint& checkpoint);
    void reportDoubts(const Checkpoint& checkpoint);

    Job& job_;
    std::mutex mutex_;
    std::vector<InputFilePtr> inputs_;
    std::vector<CheckpointFile> files_;
    std::vector<CheckpointFile> absentFiles_;
    std::map<fs::path, std::vector<Range>> archivesInFiles_;
    Findings findings_;
    std::vector<LossPtr> losses_;
    Findings doubts_;
    std::vector<Witness> witnesses_;
    std::set<std::string> unprovable_;
    std::vector<Group> groups_;
    std::multimap<int, int> groupNumbers_;  // by the index in their optimizer
};

/// The same finding, stopping any export whichever tensors are chosen.
Finding blocking(Finding finding);

/// What it amounts to when one file of a checkpoint fails to be read.
Finding damageIn(const fs::path& file, const Error& error);

}  // namespace lens
