#pragma once

#include <optional>
#include <span>
#include <string_view>

namespace lens {

enum class Severity { Note, Warning, Error };

/// An option that would help. A message never names one, as each front end has its own words for it: a flag
/// on the command line, a control in the window.
enum class Remedy {
    AddFolder,
    ChooseTag,
    ChooseRules,
    ChooseBase,
    ChooseModel,
    ChooseLoraMode,
    ChooseLoraAlpha,
    MergeAdapter,
    ExtractAdapter,
    LeaveLoraAlone,
    ExportModuleCopy,
    ExcludeFrozen,
    ExcludeTensor,
    ChooseModelFolder,
    SeeRounding,
    ChooseBinFormat,
    ChooseSmallerShards,
    Overwrite,
    AllowOverflow,
    AllowDamage,
    CopyProgram,
    ChoosePrefix,
    Reconnect,
};

/// Every kind of finding and error, in the order of the table in codes.cpp.
enum class Code {
    // What opening finds
    DamagedFile,
    MissingRank,
    MissingLayer,
    MissingExpert,
    UnsupportedTensor,
    Placeholders,
    RenamedRank,
    ForeignRank,
    OtherStep,
    Scrambled,
    OneSlice,
    TpRules,
    WrongShape,
    Quantized,
    SixteenBitOnly,
    UnmatchedMasters,
    FrozenNotSaved,
    NotSaved,
    ExtraState,
    LeftoverFiles,
    OtherPrecision,
    NoLatest,
    ChoseSave,
    ShardsDeleted,
    LoneShard,
    BadConfig,
    TieConflict,
    OtherValues,
    OtherModels,
    SeveralModels,
    TwoSpellings,
    UnreadOptimizer,
    UnprovenShapes,

    // What a check finds
    Checksum,
    NonFinite,
    MasterMismatch,
    DriftedTie,
    ExportedDamage,
    UnfinishedExport,
    NoChecksums,
    NonFiniteBuffer,
    AllZero,
    BeyondFp16,
    EqualTensors,
    Outlier,
    DeadRows,
    NeverUpdated,

    // What a run's history finds
    Jump,
    InProgress,
    NotAStep,
    Forked,
    OtherLayout,
    OtherTensors,
    LogGap,

    // What an export reports
    Overflow,
    StateNotSaved,
    PartialModel,
    Resized,
    Untied,
    IgnoredBias,
    RivalFile,
    StaleFile,
    NotCarried,
    LikeDiffusers,
    PythonObjects,
    PlainArithmetic,
    DerivedLoraConfig,
    BesideAdapter,
    ScaleInHeader,
    NoTokenizer,
    StrippedPrefix,
    DroppedTies,
    ChoseModel,
    LiveNames,
    NoPlace,
    FromBase,
    FrozenEmbedding,
    UnrecordedTraining,
    ConfigUpdated,
    NotResumed,
    OtherConfig,
    Rounded,
    NotRestored,
    HowToResume,

    // What stops a job
    BadUsage,
    NotFound,
    NoCheckpoint,
    UnclearTag,
    MixedRuns,
    UnsupportedLayout,
    BadRules,
    PastLimit,
    ChangedInput,
    LostData,
    BadSelection,
    BadSteps,
    CannotAverage,
    BadAdapter,
    CannotMerge,
    LostTokens,
    WrongBase,
    UnclearModel,
    ConfigMismatch,
    NoModelFolder,
    CannotQuantize,
    CannotResume,
    FormatCannotHold,
    BadDestination,
    WouldReplace,
    OtherExport,
    NoSpace,
    ReadBack,
    NoLibtorch,
    NoConnection,
    NoProgram,
    BadAnswer,
    OtherHost,
    ExportGoesOn,
    ExportVanished,
    HelperEnded,
    System,
};

struct CodeInfo {
    struct Weight {
        Severity severity;
        bool blocksExport;
    };

    Code code;
    std::string_view name;  // scripts depend on it
    Weight usual;
    std::string_view meaning;
    std::optional<Remedy> remedy;
};

std::span<const CodeInfo> allCodes();
const CodeInfo& infoOf(Code code);

inline std::string_view nameOf(Code code) {
    return infoOf(code).name;
}
std::string_view nameOf(Severity severity);

/// Whether it says that a host is out of reach, and so nothing about a checkpoint.
inline bool isOfConnection(Code code) {
    return code == Code::NoConnection || code == Code::NoProgram || code == Code::BadAnswer ||
           code == Code::ExportGoesOn;
}

}  // namespace lens
