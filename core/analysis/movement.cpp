#include "core/analysis/movement.h"

#include <cmath>
#include <limits>
#include <map>
#include <unordered_set>

#include "core/analysis/checksum_ledger.h"
#include "core/analysis/checksums.h"
#include "core/analysis/overview.h"
#include "core/analysis/run_sampler.h"
#include "core/analysis/tensor_tally.h"
#include "core/base/error.h"
#include "core/numeric/kernels.h"

namespace lens {
namespace {

constexpr double kNotCompared = std::numeric_limits<double>::quiet_NaN();

struct MovementTally {
    TensorTally tally;
    double squaredDistance = 0;

    void merge(const MovementTally& later) {
        tally.merge(later.tally);
        squaredDistance += later.squaredDistance;
    }
};

/// Null unless both have numbers of one shape under that name.
const Source* namesakeOf(const Tensor& tensor, const Checkpoint* earlier) {
    const Tensor* namesake = earlier != nullptr ? earlier->findOrTied(tensor.name) : nullptr;
    const bool isComparable = namesake != nullptr &&
                              namesake->weights().shape() == tensor.weights().shape() &&
                              holdsReadableNumbers(*namesake) && holdsReadableNumbers(tensor);
    return isComparable ? &namesake->weights() : nullptr;
}

double squaredDistanceOf(const Elements& first, const Elements& second, WorkerBuffers& scratch) {
    if (fitsFloat(first.dtype) && fitsFloat(second.dtype))
        return squaredDistance(first.as<float>(scratch[0]), second.as<float>(scratch[1]));
    return squaredDistance(first.as<double>(scratch[0]), second.as<double>(scratch[1]));
}

/// An alias has moved as its owner has, if the two were tied before too.
void shareDistances(const Checkpoint& later, const Checkpoint* earlier, Distances& distances) {
    std::map<std::pair<const Source*, const Source*>, double> ofPair;
    for (const bool isAlias : {false, true}) {
        for (size_t i = 0; i < distances.size(); ++i) {
            const Tensor& tensor = later.tensors.at(i);
            if (tensor.isAlias() != isAlias) continue;
            const std::pair pair(&tensor.weights(), namesakeOf(tensor, earlier));
            distances[i] = ofPair.emplace(pair, distances[i]).first->second;
        }
    }
}

}  // namespace

Movement measureMovement(const Checkpoint& later, const Checkpoint* earlier, std::string activity, Job& job,
                         ReadTap* tap) {
    std::vector<size_t> indices;
    std::vector<Divisions> divisions;
    std::vector<ScanTarget> targets;
    for (size_t i = 0; i < later.tensors.size(); ++i) {
        const Tensor& tensor = later.tensors.at(i);
        if (tensor.isAlias() || !holdsReadableNumbers(tensor)) continue;
        indices.push_back(i);
        divisions.push_back(Divisions::of(tensor));
        targets.push_back({&tensor.weights(), namesakeOf(tensor, earlier)});
    }

    job.beginPhase(std::move(activity), bytesOf(targets));
    const auto tallies = scan<MovementTally>(
        targets, job,
        [&](const Piece& piece, WorkerBuffers& scratch) {
            job.advance(std::ssize(piece.elements.bytes()));
            return MovementTally{TensorTally::of(piece, divisions[piece.target], scratch[0]),
                                 piece.counterpart.count > 0
                                     ? squaredDistanceOf(piece.elements, piece.counterpart, scratch)
                                     : 0};
        },
        tap);

    Movement movement{std::vector<TensorMeasures>(later.tensors.size()),
                      Distances(later.tensors.size(), kNotCompared)};
    for (size_t i = 0; i < tallies.size(); ++i) {
        movement.measures[indices[i]] = tallies[i].tally.measures(divisions[i]);
        if (targets[i].counterpart != nullptr)
            movement.distances[indices[i]] = std::sqrt(tallies[i].squaredDistance);
    }
    completeMeasures(later, movement.measures, job);
    if (earlier != nullptr) shareDistances(later, earlier, movement.distances);
    return movement;
}

Movement measureProvenMovement(const Checkpoint& later, const Checkpoint* earlier, std::string activity,
                               Job& job) {
    std::vector<const Storage*> storages;
    std::unordered_set<const Storage*> seen;
    for (const Tensor& tensor : later.tensors) {
        tensor.weights().visitParts(tensor.weights().whole(), [&](const Part& part) {
            if (part.storage != nullptr && part.storage->crc() && seen.insert(part.storage).second)
                storages.push_back(part.storage);
        });
    }
    ChecksumLedger ledger(storages, job);
    Movement movement = measureMovement(later, earlier, std::move(activity), job, &ledger);
    const std::vector<const Storage*> corrupt = ledger.settle();
    later.verifyUnchanged();  // a file that was rewritten is not corrupt
    if (!corrupt.empty()) throw Error(findingOfCorruption(*corrupt.front()));
    return movement;
}

Distances sampleDistances(const Checkpoint& later, const Checkpoint* earlier, Job& job) {
    struct Worker {
        explicit Worker(size_t tensors) : ofLater(tensors), ofEarlier(tensors) {}

        RunSampler ofLater;
        RunSampler ofEarlier;
        WorkerBuffers scratch;
    };
    Distances distances(later.tensors.size(), kNotCompared);
    std::vector<std::optional<Worker>> workers(job.threads());
    job.parallelFor(std::ssize(distances), [&](int64_t index, int number) {
        const Tensor& tensor = later.tensors.at(index);
        const Source* namesake = tensor.isAlias() ? nullptr : namesakeOf(tensor, earlier);
        if (namesake == nullptr) return;
        Worker& worker = workers[number] ? *workers[number] : workers[number].emplace(distances.size());
        const Elements sample = worker.ofLater.sampleOf(tensor.weights());
        const double squared =
            squaredDistanceOf(sample, worker.ofEarlier.sampleOf(*namesake), worker.scratch);
        distances[index] = std::sqrt(squared * static_cast<double>(namesake->count()) /
                                     static_cast<double>(std::max<int64_t>(sample.count, 1)));
    });
    shareDistances(later, earlier, distances);
    return distances;
}

}  // namespace lens
