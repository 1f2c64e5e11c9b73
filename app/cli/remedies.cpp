#include "app/cli/remedies.h"

namespace lens::cli {
namespace {

std::string flagsFor(Remedy remedy) {
    switch (remedy) {
        case Remedy::AddFolder:
            return "If each node saved to its own disk, add the other nodes' folders with --also.";
        case Remedy::ChooseTag: return "--tag chooses a tag.";
        case Remedy::ChooseRules: return "--tp-rules FILE says how to join tensor-parallel slices.";
        case Remedy::ChooseBase: return "--base names the base model's folder.";
        case Remedy::ChooseModel: return "--model chooses one of a checkpoint's models.";
        case Remedy::ChooseLoraAlpha: return "--lora-alpha gives the alpha that the run was trained with.";
        case Remedy::ChooseLoraMode: return "Add --lora merge for a full model, or use --lora adapter.";
        case Remedy::MergeAdapter: return "--lora merge averages the merged models.";
        case Remedy::ExtractAdapter: return "--lora adapter exports the adapter alone.";
        case Remedy::LeaveLoraAlone:
            return "Without --lora, --model-folder and --base, every tensor is exported as it was trained.";
        case Remedy::ExportModuleCopy: return "--state module exports the 16-bit copy.";
        case Remedy::ExcludeFrozen: return "--exclude-frozen leaves frozen parameters out.";
        case Remedy::ExcludeTensor: return "Leave it out with --exclude.";
        case Remedy::ChooseModelFolder: return "Add --model-folder.";
        case Remedy::SeeRounding: break;
        case Remedy::ChooseBinFormat: return "Use --format bin.";
        case Remedy::ChooseSmallerShards: return "Choose a smaller --max-shard-size.";
        case Remedy::Overwrite: return "--overwrite replaces an earlier export.";
        case Remedy::AllowOverflow: return "--allow-overflow lets them become Inf.";
        case Remedy::AllowDamage: return "--allow-damage exports the weights as they are, right or not.";
        case Remedy::CopyProgram: return "--copy-program copies it there.";
        case Remedy::ChoosePrefix: return "--remote-prefix gives a command to run it under.";
        case Remedy::Reconnect: return "Run the same command again.";
    }
    return {};
}

}  // namespace

std::string messageWithFlags(const Finding& finding) {
    return finding.describe(flagsFor);
}

}  // namespace lens::cli
