#include "core/service/local/read_values.h"

#include <deque>

#include "core/analysis/comparison.h"
#include "core/base/error.h"
#include "core/export/prover.h"
#include "core/model/nodes.h"

namespace lens {
namespace {

/// With its witnesses cut alike, so that the proofs of a part read only that part.
Tensor partOf(Tensor tensor, const std::vector<Pick>& picks) {
    const Shape shape = tensor.weights().shape();
    const bool isItsOwnCopy = tensor.states[State::Module] == tensor.states[State::Weights];
    const auto cut = [&](SourcePtr& source) {
        if (source && source->shape() == shape) source = picked(source, picks);
    };
    for (const State state : kStates) cut(tensor.states[state]);
    if (isItsOwnCopy) tensor.states[State::Module] = tensor.states[State::Weights];
    for (Copy& copy : tensor.copies) cut(copy.source);
    return tensor;
}

/// A loop over the names would not notice those that are missing from the list.
void refuseIncompleteModel(const Findings& findings, const ReadOptions& options) {
    if (options.purpose == ReadOptions::Purpose::WholeModel)
        return refuseIncomplete(findings, options.allowDamage);
    if (options.purpose == ReadOptions::Purpose::Tensors || options.allowDamage) return;
    for (const Finding& finding : findings) {
        if (finding.blocksExport) refuseFor(finding.withRemedy(Remedy::AllowDamage));
    }
}

void refuseUnfit(const Item& item, const ValuesRequest& request) {
    const Source& source = *item.source;
    const bool canGive =
        request.dtype == source.dtype() || (isCastable(source, *item.origin) && isCastTarget(request.dtype));
    if (!canGive || request.bytes != source.count() * sizeOf(request.dtype)) {
        throw Error(Code::BadUsage, "{} is {} of {}, and cannot be read into {} bytes of {}.", item.name,
                    formatShape(source.shape()), nameOf(source.dtype()), request.bytes,
                    nameOf(request.dtype));
    }
    if (const Loss* loss = source.firstLoss()) {
        Finding refusal = *loss;
        refusal.tensors = {item.name};
        refuseFor(std::move(refusal));
    }
}

/// `parts` keeps their origins alive.
StateDict itemsFor(const Checkpoint& checkpoint, const std::vector<ValuesRequest>& requests,
                   std::deque<Tensor>& parts) {
    StateDict items;
    for (const ValuesRequest& request : requests) {
        const TensorKey& key = request.key;
        if (key.copy || key.state != requests[0].key.state)
            throw Error(Code::BadUsage, "One read is of one state, and of no other rank's copy.");
        SourcePtr source = checkpoint.sourceOf(key);
        const Tensor* origin = &checkpoint.ownerOf(*checkpoint.findOrTied(key.name));
        if (!key.picks.empty()) origin = &parts.emplace_back(partOf(*origin, key.picks));
        // The prover knows a master by its source.
        if (key.state == State::Weights) source = origin->states[State::Weights];
        items.push_back({key.name, std::move(source), origin, request.dtype});
        refuseUnfit(items.back(), request);
    }
    return items;
}

struct ReadTensor {
    RoundingFault fault;
    bool overflowed = false;

    void merge(const ReadTensor& later) {
        fault.merge(later.fault);
        overflowed = overflowed || later.overflowed;
    }
};

/// Returns the names of those in which a finite value became infinite.
std::vector<std::string> castIntoSink(const StateDict& items, Prover& prover, const ValuesSink& sink,
                                      Job& job) {
    std::vector<ScanTarget> targets;
    targets.reserve(items.size());
    for (const Item& item : items) targets.push_back({item.source.get(), prover.witnessInStep(item)});
    prover.proveFirst(pointersTo(items));

    job.beginPhase("Reading", bytesOf(targets));
    const auto readPiece = [&](const Piece& piece, WorkerBuffers& scratch) {
        const Elements& in = piece.elements;
        const Elements out = in.castTo(items[piece.target].dtype(), scratch[0]);
        const bool overflowed = castOverflowed(in.dtype, in.data, out.dtype, out.data, in.count);
        sink(static_cast<int>(piece.target), piece.first * sizeOf(out.dtype), out.bytes());
        job.advance(std::ssize(in.bytes()));
        return ReadTensor{RoundingFault::in(piece, scratch), overflowed};
    };
    const auto read = scan<ReadTensor>(targets, job, readPiece, &prover.ledger());

    std::vector<std::string> overflowed;
    for (size_t i = 0; i < items.size(); ++i) {
        prover.judge(items[i], read[i].fault.position);
        if (read[i].overflowed) overflowed.push_back(items[i].name);
    }
    return overflowed;
}

}  // namespace

Findings readProvenValues(const Checkpoint& checkpoint, ChecksumSchedule& schedule,
                          const std::vector<ValuesRequest>& requests, const ReadOptions& options,
                          const ValuesSink& sink, Job& job) {
    refuseIncompleteModel(checkpoint.findings, options);
    std::deque<Tensor> parts;
    const StateDict items = itemsFor(checkpoint, requests, parts);
    const State state = requests.empty() ? State::Weights : requests[0].key.state;

    Evidence evidence = gatherEvidence(items, state, {&checkpoint});
    for (const Finding& doubt : evidence.doubts) {
        // A lone shard lacks tensors, but its own are right.
        if (doubt.code != Code::LoneShard && !options.allowDamage) refuseFor(doubt);
    }
    schedule.keepWhatIsDue(checkpoint, items, state, options, evidence);

    const ExportOptions asExport{
        .state = state, .verify = options.verify, .allowDamage = options.allowDamage};
    Prover prover(checkpoint, evidence, asExport, job);
    const std::vector<std::string> overflowed = castIntoSink(items, prover, sink, job);
    checkpoint.verifyUnchanged();  // a file that was rewritten is not corrupt
    prover.settleChecksums();
    schedule.noteCompleted(state, options, evidence);

    Findings warnings = prover.warnings();
    if (!overflowed.empty())
        warnings.push_back(
            {Code::Overflow, "Values too large for the chosen dtype became Inf.", {}, overflowed});
    return warnings;
}

}  // namespace lens
