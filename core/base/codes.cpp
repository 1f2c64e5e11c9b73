#include "core/base/codes.h"

#include <array>

namespace lens {
namespace {

constexpr CodeInfo::Weight kNote{Severity::Note, false};
constexpr CodeInfo::Weight kWarning{Severity::Warning, false};
constexpr CodeInfo::Weight kError{Severity::Error, false};
constexpr CodeInfo::Weight kBlocks{Severity::Error, true};

using enum Code;

/// docs/codes.md is generated from this table. A name that was released stays.
constexpr auto kCodes = std::to_array<CodeInfo>({
    {DamagedFile, "damaged-file", kBlocks, "A file is empty, truncated, corrupt, or not what its name says"},
    {MissingRank, "missing-rank", kBlocks, "A rank's file is absent", Remedy::AddFolder},
    {MissingLayer, "missing-layer", kBlocks, "A pipeline layer's file is absent", Remedy::AddFolder},
    {MissingExpert, "missing-expert", kBlocks, "An expert's file is absent", Remedy::AddFolder},
    {UnsupportedTensor, "unsupported-tensor", kBlocks, "A tensor is sparse, or otherwise no plain array"},
    {Placeholders, "placeholders", kBlocks,
     "A weights file holds ZeRO-3's empty placeholders in place of weights"},
    {RenamedRank, "renamed-rank", kError, "A file was saved under another name"},
    {ForeignRank, "foreign-rank", kError, "A file is from another run"},
    {OtherStep, "other-step", kError, "A file is from another step"},
    {Scrambled, "scrambled", kError, "DeepSpeed's converter scrambled a universal checkpoint"},
    {OneSlice, "one-slice", kBlocks, "The file is one rank's share of a model"},
    {TpRules, "tp-rules", kError, "No rule says how to join a tensor's slices", Remedy::ChooseRules},
    {WrongShape, "wrong-shape", kError, "A joined tensor contradicts the sizes that the run records"},
    {Quantized, "quantized", kWarning, "Weights are quantized codes: copied, or lost without their scales"},
    {SixteenBitOnly, "16-bit-only", kWarning, "Trained parameters have no fp32 master"},
    {UnmatchedMasters, "unmatched-masters", kWarning,
     "Masters could not be matched to tensors, or are of a kind that is not read"},
    {FrozenNotSaved, "frozen-not-saved", kWarning, "The run was saved without its frozen parameters"},
    {NotSaved, "not-saved", kWarning, "No data was saved for some names, as under ZeRO-3"},
    {ExtraState, "extra-state", kWarning, "A module's extra state is no tensor, and is left out"},
    {LeftoverFiles, "leftover-files", kWarning, "Files of an earlier run were ignored"},
    {OtherPrecision, "other-precision", kWarning, "The optimizer files are named for another precision"},
    {NoLatest, "no-latest", kWarning, "There is no `latest`, so the highest step was taken"},
    {ChoseSave, "chose-save", kNote, "The only or the newest save in the folder was opened"},
    {ShardsDeleted, "shards-deleted", kWarning, "The shards are gone, so plain weights were opened"},
    {LoneShard, "lone-shard", kBlocks, "One shard of a model was opened without its index",
     Remedy::AllowDamage},
    {BadConfig, "bad-config", kWarning, "A config or another text file cannot be parsed"},
    {TieConflict, "tie-conflict", kWarning, "config.json and the checkpoint disagree on a tie"},
    {OtherValues, "other-values", kNote, "The file also holds values that are no tensors"},
    {OtherModels, "other-models", kNote, "The file keeps further models, such as averaged weights",
     Remedy::ChooseModel},
    {SeveralModels, "several-models", kWarning, "One save holds several models, each under a name of its own",
     Remedy::ChooseTag},
    {TwoSpellings, "two-spellings", kNote, "The model renames its own tensors, and each is listed once"},
    {UnreadOptimizer, "unread-optimizer", kNote, "Optimizer state has no names, so it is not shown"},
    {UnprovenShapes, "unproven-shapes", kWarning, "Nothing shows whether some ranks' shards are missing"},

    {Checksum, "checksum", kError, "Data does not match the CRC that was saved with it"},
    {NonFinite, "non-finite", kError, "Parameters hold NaN or Inf"},
    {MasterMismatch, "master-mismatch", kError, "Masters do not round to their 16-bit copy"},
    {DriftedTie, "drifted-tie", kError, "Copies that should be equal differ"},
    {ExportedDamage, "exported-damage", kError, "The receipt says that a proof failed"},
    {UnfinishedExport, "unfinished-export", kWarning,
     "A later export to the folder is running, or was interrupted"},
    {NoChecksums, "no-checksums", kNote, "Some files have no checksums"},
    {NonFiniteBuffer, "non-finite-buffer", kNote, "Buffers hold NaN or Inf"},
    {AllZero, "all-zero", kNote, "Parameters are all zero"},
    {BeyondFp16, "beyond-fp16", kNote, "Values lie beyond fp16's range"},
    {EqualTensors, "equal-tensors", kNote, "Two tensors are equal, and nothing ties them"},
    {Outlier, "outlier", kWarning, "A tensor is of quite another size than its peers"},
    {DeadRows, "dead-rows", kWarning, "Rows of a trained matrix are all zero"},
    {NeverUpdated, "never-updated", kWarning, "Trained tensors never got a gradient"},

    {Jump, "jump", kWarning, "A tensor moved far more from one step to the next than training explains"},
    {InProgress, "in-progress", kNote, "A step is still being written"},
    {NotAStep, "not-a-step", kNote,
     "Weights in a run's folder are not listed: a second copy of a step, or no step"},
    {Forked, "forked", kWarning,
     "A step does not continue the one before, as after resuming from an earlier one"},
    {OtherLayout, "other-layout", kNote, "A step has another stage or number of ranks than the one before"},
    {OtherTensors, "other-tensors", kWarning, "A step has other names or shapes than the one before"},
    {LogGap, "log-gap", kWarning, "trainer_state.json is absent or unreadable, or has NaN"},

    {Overflow, "overflow", kWarning, "Finite values become Inf in the chosen dtype"},
    {StateNotSaved, "state-not-saved", kWarning, "Tensors lack the chosen state"},
    {PartialModel, "partial-model", kWarning, "The model may lack tensors"},
    {Resized, "resized", kWarning, "A trained tensor has another shape than the base's"},
    {Untied, "untied", kWarning, "Two ends of a tie were trained apart, so the config is untied"},
    {IgnoredBias, "ignored-bias", kWarning, "PEFT may have trained a head without its bias"},
    {RivalFile, "rival-file", kWarning, "A loader would prefer another file in the folder"},
    {StaleFile, "stale-file", kWarning, "Files that may be of another model stay in the folder"},
    {NotCarried, "not-carried", kWarning,
     "Hyper-parameters or other values are no plain data, and are left out"},
    {LikeDiffusers, "like-diffusers", kWarning, "An adapter for PEFT has the names of a diffusers model",
     Remedy::ChooseBase},
    {PythonObjects, "python-objects", kNote, "The file holds objects of classes that loading it imports"},
    {PlainArithmetic, "plain-arithmetic", kNote, "A merge is computed without libtorch"},
    {DerivedLoraConfig, "derived-lora-config", kNote, "The adapter's config was derived from its tensors"},
    {BesideAdapter, "beside-adapter", kNote, "Other trained modules go into a file beside the adapter"},
    {ScaleInHeader, "scale-in-header", kNote, "Only the file's header has the adapter's scale"},
    {NoTokenizer, "no-tokenizer", kNote, "The model folder gets no tokenizer", Remedy::ChooseBase},
    {StrippedPrefix, "stripped-prefix", kNote, "A wrapper's prefix was removed from the names"},
    {DroppedTies, "dropped-ties", kNote, "Tied names were left out"},
    {ChoseModel, "chose-model", kNote, "A model was taken out of its wrapper, or from among others"},
    {LiveNames, "live-names", kNote, "The published names are not known, so the trained ones are kept"},
    {NoPlace, "no-place", kWarning, "The config has no place for some tensors, so a loader ignores them"},
    {FromBase, "from-base", kNote, "Frozen weights that the run did not save come from the base"},
    {FrozenEmbedding, "frozen-embedding", kNote, "An adapter lacks the rows of any tokens that the run added",
     Remedy::ChooseBase},
    {UnrecordedTraining, "unrecorded-training", kNote,
     "An adapter leaves out weights that may have been trained"},
    {ConfigUpdated, "config-updated", kNote, "config.json now has the class or a size of the trained model"},
    {NotResumed, "not-resumed", kNote, "Kept shards did not fit, so the export started over"},
    {OtherConfig, "other-config", kWarning, "Averaged steps differ in their config.json"},
    {Rounded, "rounded", kNote, "Linear layers become fp8, which cannot be undone", Remedy::SeeRounding},
    {NotRestored, "not-restored", kWarning,
     "DeepSpeed will not take all of the run's state from a universal checkpoint"},
    {HowToResume, "how-to-resume", kWarning, "The resumed run must have, or must not have, some setting"},

    {BadUsage, "bad-usage", kBlocks, "The request is malformed, whatever the checkpoint holds"},
    {NotFound, "not-found", kBlocks, "A path or a tensor does not exist"},
    {NoCheckpoint, "no-checkpoint", kBlocks, "The path leads to no checkpoint"},
    {UnclearTag, "unclear-tag", kBlocks, "The tag does not exist, or none is clearly the newest",
     Remedy::ChooseTag},
    {MixedRuns, "mixed-runs", kBlocks, "The folder holds files of two runs"},
    {UnsupportedLayout, "unsupported-layout", kBlocks, "The checkpoint is of a kind that cannot be rebuilt"},
    {BadRules, "bad-rules", kBlocks, "The tensor-parallel rules cannot be used", Remedy::ChooseRules},
    {PastLimit, "past-limit", kBlocks, "A file is larger than any real one of its kind"},
    {ChangedInput, "changed-input", kBlocks, "A file was deleted or rewritten after it was opened"},
    {LostData, "lost-data", kBlocks, "Tensors that are needed cannot be read"},
    {BadSelection, "bad-selection", kBlocks, "A pattern or prefix fits no name, or leaves none or two alike"},
    {BadSteps, "bad-steps", kBlocks, "The run lacks a chosen step, or it is unclear which are meant"},
    {CannotAverage, "cannot-average", kBlocks, "The steps do not match, or their mean would be no model"},
    {BadAdapter, "bad-adapter", kBlocks, "There is no LoRA adapter, or it does not fit its config"},
    {CannotMerge, "cannot-merge", kBlocks, "The adapter is of a kind that cannot be merged",
     Remedy::ExtractAdapter},
    {LostTokens, "lost-tokens", kBlocks, "The run added tokens, and their rows were saved nowhere"},
    {WrongBase, "wrong-base", kBlocks, "The base model is absent, or not the adapter's", Remedy::ChooseBase},
    {UnclearModel, "unclear-model", kBlocks, "Several of the checkpoint's models would do",
     Remedy::ChooseModel},
    {ConfigMismatch, "config-mismatch", kBlocks, "The tensors are not the model that config.json describes"},
    {NoModelFolder, "no-model-folder", kBlocks, "transformers could not load the folder that was asked for"},
    {CannotQuantize, "cannot-quantize", kBlocks,
     "The layers are unknown, quantized already, or no whole blocks"},
    {CannotResume, "cannot-resume", kBlocks, "A universal checkpoint would not continue this run"},
    {FormatCannotHold, "format-cannot-hold", kBlocks, "The output format cannot hold a tensor or its name"},
    {BadDestination, "bad-destination", kBlocks,
     "The destination is an input, or in a state that is not safe to change"},
    {WouldReplace, "would-replace", kBlocks, "The destination holds an earlier export", Remedy::Overwrite},
    {OtherExport, "other-export", kBlocks, "Another export is using the destination"},
    {NoSpace, "no-space", kBlocks, "The disk is too full"},
    {ReadBack, "read-back", kBlocks, "A written file did not read back the same"},
    {NoLibtorch, "no-libtorch", kBlocks, "Singular values need libtorch, which the program lacks"},
    {NoConnection, "no-connection", kBlocks, "ssh cannot reach the host, or the connection was lost"},
    {NoProgram, "no-program", kBlocks,
     "The host has no shardlens-cli of this version, and none could be copied"},
    {BadAnswer, "bad-answer", kBlocks,
     "What came from the host is malformed, too large, or at odds with itself"},
    {OtherHost, "other-host", kBlocks, "Files that must be read together are on different machines"},
    {ExportGoesOn, "export-goes-on", kBlocks,
     "The connection was lost, and the export continues on the host"},
    {ExportVanished, "export-vanished", kBlocks,
     "An export on the host ended without saying how, or its record or its files are gone"},
    {HelperEnded, "helper-ended", kBlocks, "The process that reads for the Python package has died"},
    {System, "system", kBlocks, "The operating system refused or failed"},
});

constexpr bool hasEachCodeInItsPlace() {
    for (size_t index = 0; index < kCodes.size(); ++index) {
        if (kCodes[index].code != static_cast<Code>(index)) return false;
    }
    return kCodes.back().code == System;
}
static_assert(hasEachCodeInItsPlace());

}  // namespace

std::span<const CodeInfo> allCodes() {
    return kCodes;
}

const CodeInfo& infoOf(Code code) {
    return kCodes[static_cast<size_t>(code)];
}

std::string_view nameOf(Severity severity) {
    constexpr std::array<std::string_view, 3> kNames{"note", "warning", "error"};
    return kNames[static_cast<size_t>(severity)];
}

}  // namespace lens
