// The structs and enums that travel. A struct is an array of its fields, in this order. Each list is a
// structured binding, so a field that is added to a struct and not to its list fails to compile.

#pragma once

#include <tuple>

#include "core/service/site.h"
#include "core/values/remote_export.h"

namespace lens::remote {

/// What a history has gained. A step is null if the asker has it already, or it was not read.
struct HistoryNews {
    std::vector<TracedTensor> tensors;
    std::vector<std::shared_ptr<const StepTrace>> steps;
    std::vector<RunFinding> findings;
    std::map<std::pair<uint64_t, uint64_t>, Confirmation> confirmations;
};

/// The server's first frame.
struct Hello {
    std::string build;
    std::string home;
};

/// An enum travels as its number, which must not be past this one.
template <class Enum>
constexpr std::optional<Enum> kLast;

// clang-format off
template <> inline constexpr std::optional kLast<Severity> = Severity::Error;
template <> inline constexpr std::optional kLast<Remedy> = Remedy::Reconnect;
template <> inline constexpr std::optional kLast<DType> = DType::C128;
template <> inline constexpr std::optional kLast<Scaling> = Scaling::PerBlock;
template <> inline constexpr std::optional kLast<State> = State::ExpAvgSq;
template <> inline constexpr std::optional kLast<TensorKind> = TensorKind::Buffer;
template <> inline constexpr std::optional kLast<ReadOptions::Purpose> = ReadOptions::Purpose::WholeModel;
template <> inline constexpr std::optional kLast<Split> = Split::Replica;
template <> inline constexpr std::optional kLast<Pooling> = Pooling::Mean;
template <> inline constexpr std::optional kLast<TensorMeasures::Basis> = TensorMeasures::Basis::Whole;
template <> inline constexpr std::optional kLast<Overview::Effort> = Overview::Effort::Exact;
template <> inline constexpr std::optional kLast<Verdict::Kind> = Verdict::Kind::Incomparable;
template <> inline constexpr std::optional kLast<SharedPair::Kind> = SharedPair::Kind::Chosen;
template <> inline constexpr std::optional kLast<TieFate::Kind> = TieFate::Kind::Lost;
template <> inline constexpr std::optional kLast<TensorDiff::Status> = TensorDiff::Status::Unreadable;
template <> inline constexpr std::optional kLast<KnownExport::Extent> = KnownExport::Extent::Whole;
template <> inline constexpr std::optional kLast<StepTrace::Basis> = StepTrace::Basis::Whole;
template <> inline constexpr std::optional kLast<Confirmation> = Confirmation::OtherWeights;
template <> inline constexpr std::optional kLast<TiePolicy> = TiePolicy::Drop;
template <> inline constexpr std::optional kLast<LoraMode> = LoraMode::Merge;
template <> inline constexpr std::optional kLast<Naming> = Naming::Published;
template <> inline constexpr std::optional kLast<OverflowPolicy> = OverflowPolicy::Warn;
template <> inline constexpr std::optional kLast<Proof::Kind> = Proof::Kind::Fit;
template <> inline constexpr std::optional kLast<Proof::Outcome> = Proof::Outcome::Impossible;
template <> inline constexpr std::optional kLast<ExportResult::Outcome> = ExportResult::Outcome::AlreadyPublished;
template <> inline constexpr std::optional kLast<ExportRecord::State> = ExportRecord::State::Cancelled;
// clang-format on

#define LENS_FIELDS(Struct, ...)                \
    inline auto fieldsOf(const Struct& whole) { \
        const auto& [__VA_ARGS__] = whole;      \
        return std::tie(__VA_ARGS__);           \
    }

LENS_FIELDS(Hello, build, home)
LENS_FIELDS(Range, first, count)
LENS_FIELDS(Progress::Share, from, to)
LENS_FIELDS(Progress, activity, doneBytes, totalBytes, seconds, share)
LENS_FIELDS(FolderListing, folder, folders, files)

// A checkpoint
LENS_FIELDS(OpenOptions, tag, alsoFolders, tensorParallelRules)
LENS_FIELDS(SaveAddress, path, options)
LENS_FIELDS(Location::Step, label, path)
LENS_FIELDS(Location, path, folder, runFolder, sideFolders, steps, given)
LENS_FIELDS(ParallelGrid, data, tensor, pipeline, expert)
LENS_FIELDS(RunFacts, layout, isTrainingState, isStateDict, hasOptimizer, isWorldSizeRecorded, mesh,
            isLightning, zeroStage, grid, step, framework, version, precision, configJson, clientStateJson,
            modelConfigJson)
LENS_FIELDS(Group, index, name, learningRate, weightDecay)
LENS_FIELDS(CheckpointFile, path, role, bytes, rank, modelRank, isRaw, isUnreadOptimizer, flatGroups)
LENS_FIELDS(Totals, tensors, parameters, weightBytes, momentBytes, diskBytes, groupElements, masterDType)
LENS_FIELDS(ModelInfo, name, tensors, parameters, isUsual, isSubmodule)
LENS_FIELDS(ExportChoices, hasModelConfig, hasLora, hasLoraBase, hasAdapterConfig, hasFrozen, hasTies,
            isLightning, looksLikeDiffusers, states, models)
LENS_FIELDS(CheckpointInfo, id, openedWith, location, facts, totals, choices, groups, files, absentFiles,
            findings)

// Its tensors
LENS_FIELDS(Precision, dtype, scaling)
LENS_FIELDS(Pick, first, count, step)
LENS_FIELDS(TensorKey, name, state, copy, picks)
LENS_FIELDS(Rounding, precision, isDifference)
LENS_FIELDS(TensorRef, checkpoint, key, spelledLike, rounding)
LENS_FIELDS(Subject, tensor, minus)
LENS_FIELDS(TensorForm, shape, dtype, isLost)
LENS_FIELDS(TensorInfo::SavedState, dtype, isLost)
LENS_FIELDS(TensorInfo, name, owner, shape, kind, group, isMaster, isQuantized, states)
LENS_FIELDS(FileShare, elements, firstTensors)
LENS_FIELDS(Slice, tensor, dtype, first, last, count)
LENS_FIELDS(ShardBar::Segment, firstTensor, lastTensor, elements, split)
LENS_FIELDS(ShardBar, holder, segments, padding, fileBytes, trouble, isMissing)

// Their values
LENS_FIELDS(Moments, count, min, max, mean, squaredDeviations)
LENS_FIELDS(Census, zeros, nans, infinities, beyondFp16)
LENS_FIELDS(Statistics, count, finite, census)
LENS_FIELDS(Histogram, low, high, bins)
LENS_FIELDS(Measurement, statistics, histogram, isSampled)
LENS_FIELDS(ZeroRows, count, first, atEnd)
LENS_FIELDS(TensorMeasures, basis, statistics, zeroRows, updateSize, experts)
LENS_FIELDS(Overview, tensors, isExact, findings)
LENS_FIELDS(RoundingErrors, precision, isExact, tensors)
LENS_FIELDS(Region, rows, columns)
LENS_FIELDS(MatrixShape, count, rows, columns, rowDimensions)
LENS_FIELDS(PictureRequest, region, mostRows, mostColumns, mayBeSampled, pooling)
LENS_FIELDS(Picture::Cell, row, column)
LENS_FIELDS(Picture::Edge, from, to)
LENS_FIELDS(Picture, matrix, region, rowStep, columnStep, rows, columns, pooling, values, rowProfile,
            columnProfile, rankEdges, isSampled, centre, magnitudes, extremeCell, holderNames, holders)
LENS_FIELDS(SheetRegion, sheet, cells)
LENS_FIELDS(SingularValues, values, isSettled, norm)
LENS_FIELDS(ValuesRequest, key, dtype, bytes)
LENS_FIELDS(ReadOptions, purpose, verify, allowDamage)

// Comparisons
LENS_FIELDS(Comparison, differing, largest, position, relative, isRounding)
LENS_FIELDS(Verdict, kind, comparison, word, sentence)
LENS_FIELDS(SharedPair::Side, title, key, form)
LENS_FIELDS(SharedPair, kind, first, second, evidence, hasConflict, verdict)
LENS_FIELDS(PairSurvey, pairs, drifts)
LENS_FIELDS(TieFate, kind, sentence)
LENS_FIELDS(TensorDiff, name, status, first, second, comparison)
LENS_FIELDS(Diff, tensors, damage)

// A run
LENS_FIELDS(RunLocation, folder, inner, only, options)
LENS_FIELDS(RunSummary, folder, steps, newestStep, bytes, savedAt)
LENS_FIELDS(RunStep, name, root, save, number, loss, linkedAs, bytes, ownBytes, savedAt, stamp, isFile,
            isInProgress, startsAnotherTry, isLatest, isBest)
LENS_FIELDS(TrainingLog::Point, step, value)
LENS_FIELDS(TrainingLog, loss, evaluationLoss, gradientNorm, learningRate)
LENS_FIELDS(KnownExport, folder, identity, dtype, model, extent, isProven, isVerified, wasTouched, isUnread,
            stamp, insideStep)
LENS_FIELDS(RunFinding, finding, step)
LENS_FIELDS(Run, location, steps, isOrderKnown, log, exports, freeBytes, findings)
LENS_FIELDS(TensorTrace, norm, distance, change)
LENS_FIELDS(StepTrace, basis, tensors, faults, health, comparedWith, stampOfCompared, layout, identity, dtype,
            weightBytes, optimizerBytes, hasChecksums, canResume, mainModel, otherWeights)
LENS_FIELDS(TracedTensor, name, count, isAlias, isWeight)
LENS_FIELDS(History, run, tensors, steps, findings, confirmations)
LENS_FIELDS(HistoryNews, tensors, steps, findings, confirmations)

// An export
LENS_FIELDS(Task, index, count)
LENS_FIELDS(NameRules, excludeFrozen, include, exclude, stripPrefixes)
LENS_FIELDS(ExportOptions, destination, dtype, scaling, format, maxShardBytes, ties, state, names, model,
            naming, modelFolder, lora, loraAlpha, base, averagedWith, overflow, verify, allowDamage,
            overwrite, isOneOfSteps, isDropIn, isForElsewhere, mayBeThereAlready, sync, resume, task)
LENS_FIELDS(ExportContents::File, name, bytes)
LENS_FIELDS(ExportContents, folder, entryFile, files, precision, tensorCount, loadingCode, purpose,
            configLine, caveats)
LENS_FIELDS(ExportPreview::Name, name, shape, dtype, file, isAlias, savedName)
LENS_FIELDS(ExportPreview, contents, names, findings, bytesAs, replaced, replacedBytes, replacedExport,
            obstacle)
LENS_FIELDS(Proof, kind, outcome, subject)
LENS_FIELDS(ExportResult, outcome, shardsWritten, shardsKept, bytesKept, replaced, findings, proofs, seconds)
LENS_FIELDS(ExportedTie, aliasInCheckpoint, alias, owner)
LENS_FIELDS(ExportReport, contents, result, ties)
LENS_FIELDS(RemoteExport, ticket, source, title, options)
LENS_FIELDS(ExportRecord, request, state, progress, beforeWriting, report, stamp, failure)
LENS_FIELDS(ShipmentOrder, options, destination)
LENS_FIELDS(Shipment::Original, bytes, modifiedNs)
LENS_FIELDS(Shipment, preview, shards, isForDiffusers, ties, originals, fingerprint)
LENS_FIELDS(ShipmentWish, fingerprint, wantsOnlyTheSeal, heldBlocks)
LENS_FIELDS(Seal, crcs, receipt, proofs, warnings)

#undef LENS_FIELDS

}  // namespace lens::remote
