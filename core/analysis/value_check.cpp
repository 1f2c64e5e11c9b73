#include "core/analysis/value_check.h"

#include "core/analysis/comparison.h"
#include "core/analysis/health/health.h"
#include "core/analysis/overview.h"
#include "core/analysis/tensor_tally.h"
#include "core/base/error.h"

namespace lens {
namespace {

struct CheckedValues {
    TensorTally tally;
    bool roundsToItsCopy = true;

    void merge(const CheckedValues& later) {
        tally.merge(later.tally);
        roundsToItsCopy = roundsToItsCopy && later.roundsToItsCopy;
    }
};

bool hasWitnessOfOtherShape(const Tensor& tensor) {
    const Source* witness = witnessOf(tensor);
    return witness != nullptr && witness->shape() != tensor.weights().shape();
}

class ValueCheck {
public:
    ValueCheck(const Checkpoint& checkpoint, Job& job) : checkpoint_(checkpoint), job_(job) {
        overview_.tensors.resize(checkpoint.tensors.size());
        for (size_t i = 0; i < checkpoint.tensors.size(); ++i) {
            const Tensor& tensor = checkpoint.tensors.at(i);
            if (tensor.isAlias() || !holdsReadableNumbers(tensor)) continue;
            indices_.push_back(i);
            divisions_.push_back(Divisions::of(tensor));
            targets_.push_back(
                {&tensor.weights(), hasWitnessOfOtherShape(tensor) ? nullptr : witnessOf(tensor)});
        }
    }

    Overview run() && {
        job_.beginPhase("Checking values", bytesOf(targets_));
        try {
            read(0, targets_.size());
        } catch (const Error&) {
            readOneByOne();
        }
        try {
            completeMeasures(checkpoint_, overview_.tensors, job_);
        } catch (const Error& error) {
            overview_.findings.emplace_back(Code::DamagedFile, error.what(), error.finding().file);
            for (TensorMeasures& measures : overview_.tensors) {
                measures.updateSize.reset();
                measures.experts.clear();
            }
        }
        overview_.isExact = overview_.findings.empty();

        append(overview_.findings, judgeHealth(checkpoint_, overview_.tensors));
        if (!mismatched_.empty()) {
            overview_.findings.emplace_back(
                Code::MasterMismatch,
                "Master weights do not round to the 16-bit copy that was saved with them: rank files "
                "are swapped, corrupt, or from another run or step. Copy them again.",
                fs::path(), mismatched_);
        }
        return std::move(overview_);
    }

private:
    const Tensor& tensorOf(size_t target) const { return checkpoint_.tensors.at(indices_[target]); }

    void read(size_t first, size_t count) {
        const auto checkPiece = [&](const Piece& piece, WorkerBuffers& scratch) {
            job_.advance(std::ssize(piece.elements.bytes()));
            return CheckedValues{
                TensorTally::of(piece, divisions_[first + piece.target], scratch[0]),
                piece.counterpart.count == 0 || roundsTo(piece.elements, piece.counterpart, scratch)};
        };
        size_t target = first;
        for (const CheckedValues& values :
             scan<CheckedValues>(std::span(targets_).subspan(first, count), job_, checkPiece)) {
            overview_.tensors[indices_[target]] = values.tally.measures(divisions_[target]);
            if (!values.roundsToItsCopy || hasWitnessOfOtherShape(tensorOf(target)))
                mismatched_.push_back(tensorOf(target).name);
            ++target;
        }
    }

    /// After a read has failed: finds out which tensors that costs, and still checks the rest.
    void readOneByOne() {
        job_.beginPhase("Checking values", bytesOf(targets_));
        for (size_t target = 0; target < targets_.size(); ++target) {
            try {
                read(target, 1);
            } catch (const Error& error) {
                overview_.findings.push_back(
                    {Code::DamagedFile, error.what(), error.finding().file, {tensorOf(target).name}});
            }
        }
    }

    const Checkpoint& checkpoint_;
    Job& job_;
    std::vector<ScanTarget> targets_;
    std::vector<size_t> indices_;  // of each target, among the checkpoint's tensors
    std::vector<Divisions> divisions_;
    std::vector<std::string> mismatched_;
    Overview overview_;
};

}  // namespace

Overview checkValues(const Checkpoint& checkpoint, Job& job) {
    return ValueCheck(checkpoint, job).run();
}

}  // namespace lens
