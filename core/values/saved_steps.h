// What is known of a run from its folder and its log, before any weights are read.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/values/run.h"

namespace lens {

/// Where a run's steps lie. It stays true while they come and go.
struct RunLocation {
    fs::path folder;
    std::string inner;    // what to open in each step, if the user chose one of its models: "unet_ema"
    std::string only;     // the name of weights that stand alone, and are no step of a run
    OpenOptions options;  // whose further folders are other nodes' folders of the whole run

    bool operator==(const RunLocation&) const = default;
};

/// One save, with all that the trainer put beside it.
struct RunStep {
    std::string name;  // "checkpoint-2000"
    fs::path root;     // the folder or file of that name
    SaveAddress save;
    std::optional<int64_t> number;
    std::optional<double> loss;         // the last that was logged since the step before
    std::vector<std::string> linkedAs;  // the names of links to it in the run

    int64_t bytes = 0;
    int64_t ownBytes = 0;  // what deleting it frees: nothing that is linked from or to elsewhere
    int64_t savedAt = 0;   // in seconds since 1970
    uint64_t stamp = 0;    // changes with any of its files

    bool isFile = false;
    bool isInProgress = false;
    bool startsAnotherTry = false;  // by its log, it does not continue the step before
    bool isLatest = false;          // the run's `latest` names it
    bool isBest = false;            // by the Trainer's metric
};

/// What the trainer logged, in the order of the steps.
struct TrainingLog {
    struct Point {
        int64_t step = 0;
        double value = 0;  // may be NaN or Inf
    };
    using Curve = std::vector<Point>;

    Curve loss;
    Curve evaluationLoss;
    Curve gradientNorm;
    Curve learningRate;
};

/// An export, as its receipt tells of it.
struct KnownExport {
    enum class Extent { Part, OneModel, Adapter, Whole };

    fs::path folder;
    std::string identity;  // of the weights that it was made from
    std::string dtype;
    std::string model;  // that was chosen
    Extent extent = Extent::Whole;
    bool isProven = false;  // no proof failed, and its files are there, of their sizes
    bool isVerified = false;
    bool wasTouched = false;  // a file is newer than the receipt
    bool isUnread = false;    // it is not proven, but may be once it has been read
    uint64_t stamp = 0;       // changes with any of its files
    std::string insideStep;   // the name of a step whose folder holds it, or a file that it links to

    bool operator==(const KnownExport&) const = default;
};

struct RunFinding {
    Finding finding;
    std::optional<size_t> step;  // its place in the run
};

struct Run {
    std::string name() const { return location.folder.filename(); }

    RunLocation location;
    std::vector<RunStep> steps;  // oldest first
    bool isOrderKnown = true;    // false for the saves of two runs in one folder, or names that tell nothing
    TrainingLog log;
    std::vector<KnownExport> exports;
    std::optional<int64_t> freeBytes;
    std::vector<RunFinding> findings;
};

/// One of the runs below a folder.
struct RunSummary {
    fs::path folder;
    int64_t steps = 0;
    std::string newestStep;
    int64_t bytes = 0;
    int64_t savedAt = 0;
};

}  // namespace lens
