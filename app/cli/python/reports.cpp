#include "app/cli/python/reports.h"

#include "core/base/text.h"

namespace lens::cli::python {
namespace {

std::string keywordsFor(Remedy remedy) {
    switch (remedy) {
        case Remedy::AddFolder:
            return "If each node saved to its own disk, add the other nodes' folders with "
                   "shardlens.open(path, also=[...]).";
        case Remedy::ChooseTag: return "tag=... chooses a tag.";
        case Remedy::ChooseRules:
            return "shardlens.open(path, tp_rules=FILE) says how to join tensor-parallel slices.";
        case Remedy::ChooseBase: return "base=... names the base model's folder.";
        case Remedy::ChooseModel: return "export(model=...) chooses one of a checkpoint's models.";
        case Remedy::ChooseLoraAlpha: return "lora_alpha=... gives the alpha that the run was trained with.";
        case Remedy::ChooseLoraMode: return R"(Add lora="merge" for a full model, or use lora="adapter".)";
        case Remedy::MergeAdapter: return R"(lora="merge" averages the merged models.)";
        case Remedy::ExtractAdapter: return R"(lora="adapter" exports the adapter alone.)";
        case Remedy::LeaveLoraAlone:
            return "Without lora, model_folder and base, every tensor is exported as it was trained.";
        case Remedy::ExportModuleCopy:
            return R"(state="module", in export() or state_dict(), takes the 16-bit copy.)";
        case Remedy::ExcludeFrozen: return "export(exclude_frozen=True) leaves frozen parameters out.";
        case Remedy::ExcludeTensor: return "Leave it out with export(exclude=...).";
        case Remedy::ChooseModelFolder: return "Add model_folder=True.";
        case Remedy::SeeRounding: break;
        case Remedy::ChooseBinFormat: return R"(Use export(format="bin").)";
        case Remedy::ChooseSmallerShards: return "Choose a smaller max_shard_size.";
        case Remedy::Overwrite: return "overwrite=True replaces an earlier export.";
        case Remedy::AllowOverflow: return "allow_overflow=True lets them become Inf.";
        case Remedy::AllowDamage: return "allow_damage=True takes the weights as they are, right or not.";
        case Remedy::CopyProgram: return "shardlens.open(path, copy_program=True) copies it there.";
        case Remedy::ChoosePrefix:
            return "shardlens.open(path, remote_prefix=...) gives a command to run it under.";
        case Remedy::Reconnect: return "Open the checkpoint again.";
    }
    return {};
}

Json contentsAsJson(const ExportContents& contents, Findings findings) {
    append(findings, contents.caveats);
    Json files = Json::object();
    for (const ExportContents::File& file : contents.files) files[file.name] = file.bytes;
    return {{"folder", contents.folder.native()},
            {"files", std::move(files)},
            {"loading_code", contents.loadingCode},
            {"config_line", contents.configLine},
            {"findings", findingsAsJson(findings, messageWithKeywords)}};
}

}  // namespace

std::string messageWithKeywords(const Finding& finding) {
    return finding.describe(keywordsFor);
}

Json progressAsJson(const Progress& progress) {
    return {
        {"activity", progress.activity}, {"fraction", progress.fraction()}, {"text", progress.describe()}};
}

Json openingAsJson(const CheckpointInfo& checkpoint, const std::vector<TensorInfo>& tensors) {
    Json opening = inspectionAsJson(checkpoint, tensors, messageWithKeywords);
    opening["summary"] = printable(separatedBy(checkpoint.summary(), " · "));
    Json& entries = opening["tensors"];
    for (size_t i = 0; i < tensors.size(); ++i) {
        Json states = Json::object();
        for (const State state : kStates) {
            if (tensors[i].has(state))
                states[std::string(nameOf(state))] = nameOf(tensors[i].formOf(state).dtype);
        }
        entries[i].update({{"states", std::move(states)},
                           {"master", tensors[i].isMaster},
                           {"quantized", tensors[i].isQuantized}});
    }
    for (const DTypeInfo& dtype : allDTypes()) {
        opening["dtypes"].push_back({{"name", dtype.name},
                                     {"torch_name", dtype.torchName},
                                     {"size", dtype.bytes},
                                     {"floating", dtype.floating}});
    }
    return opening;
}

Json previewAsJson(const ExportPreview& preview) {
    Json report = contentsAsJson(preview.contents, preview.findings);
    report.update({{"published", false}, {"replaced", preview.replaced}, {"proofs", Json::array()}});
    return report;
}

Json exportAsJson(const ExportReport& report, const Findings& findings) {
    Json proofs = Json::array();
    for (const Proof& proof : report.result.proofs) {
        proofs.push_back({{"name", kProofNames[static_cast<size_t>(proof.kind)]},
                          {"outcome", kOutcomeNames[static_cast<size_t>(proof.outcome)]},
                          {"subject", proof.subject}});
    }
    Json whole = contentsAsJson(report.contents, findings);
    whole.update({{"published", report.result.outcome != ExportResult::Outcome::LeftToOtherTasks},
                  {"replaced", report.result.replaced},
                  {"proofs", std::move(proofs)}});
    return whole;
}

}  // namespace lens::cli::python
