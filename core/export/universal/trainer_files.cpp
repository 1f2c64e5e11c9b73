#include "core/export/universal/trainer_files.h"

#include <re2/re2.h>

#include <algorithm>
#include <set>

#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/export/side_files.h"
#include "core/formats/model_config.h"
#include "core/formats/trainer_state.h"
#include "core/formats/universal_layout.h"
#include "core/formats/weight_names.h"
#include "core/io/folder.h"
#include "core/io/text_file.h"

namespace lens {
namespace {

bool isForResuming(const std::string& name) {
    static const RE2 kName(
        R"(trainer_state\.json|(training_args|scheduler|scaler|sampler|dl_state_dict|rng_state)"
        R"(|random_states|custom_checkpoint)(_\d+)?\.(bin|pth?|pkl))");
    return RE2::FullMatch(name, kName);
}

/// Where several steps are saved or converted to one folder, a trainer's files there are of the last.
bool isLastStepInFolder(const Location& location) {
    const std::string ownTag = location.path.filename();
    const fs::path pointer = location.folder / kLatestUniversalFile;
    if (ownTag.ends_with("_universal") && isFile(pointer) && trim(readWholeFile(pointer)) != ownTag)
        return false;
    const auto isStepBeside = [&location](const Location::Step& step) {
        const std::string tag = step.path.filename();
        return step.path.parent_path() == location.folder && tag.starts_with("global_step") &&
               !tag.ends_with("_universal");
    };
    const auto own = std::ranges::find(location.steps, location.path, &Location::Step::path);
    return own == location.steps.end() || std::none_of(own + 1, location.steps.end(), isStepBeside);
}

void addTrainersFiles(const Location& location, std::vector<SideFile>& files, Findings& findings) {
    const bool areOfThisStep = isLastStepInFolder(location);
    for (const std::string& name : listFolder(location.folder)) {
        const fs::path path = location.folder / name;
        if (!isForResuming(name) || !isFile(path)) continue;
        if (!areOfThisStep) {
            findings.emplace_back(Code::NotRestored,
                                  fmt::format("{} is left out, as it may be of another step.", name), path);
        } else if (FileIdentity::of(path).value_or(FileIdentity()).bytes > limits::kTextFileBytes) {
            findings.emplace_back(
                Code::NotRestored,
                fmt::format("{} is too large to be brought along. Copy it yourself.", path.string()), path);
        } else {
            files.push_back(soundCopyOf(location.folder, name));
        }
    }
}

void warnOfLoadingTheBest(const std::vector<SideFile>& files, Findings& findings) {
    const auto state = std::ranges::find(files, kTrainerStateFile, &SideFile::name);
    if (state == files.end() || !member(readJsonFile(state->copyOf), "best_model_checkpoint").is_string())
        return;
    const Finding warning(Code::HowToResume,
                          "The Trainer's load_best_model_at_end fails under load_universal. "
                          "If you use it, run this in on_train_begin:");
    findings.push_back(
        warning.withLines("  trainer.model_wrapped._config.load_universal_checkpoint = False"));
}

void warnOfLeftBehind(const fs::path& folder, const std::vector<std::string>& names, Findings& findings) {
    if (names.empty()) return;
    findings.emplace_back(
        Code::NotRestored,
        fmt::format("{} also holds {}, which is not brought along. Copy what your script loads.",
                    folder.string(), listNames(names)));
}

/// What a script saved among the ranks' own files.
void warnOfStrangersInTag(const Checkpoint& checkpoint, Findings& findings) {
    const fs::path& tag = checkpoint.location.path;
    if (!checkpoint.facts.knowsTraining()) return;
    std::vector<std::string> names = listFolder(tag);
    std::erase_if(names, [](const std::string& name) {
        static const RE2 kKnown(
            R"(\..*|.*_states.*\.pt|zero|offloaded_tensors|untrained\.pt|zero_to_\w+\.py)");
        return RE2::FullMatch(name, kKnown);
    });
    warnOfLeftBehind(tag, names, findings);
}

/// Such as the averaged weights that diffusers' scripts save beside the step, or accelerate's second model.
void warnOfWhatStays(const Checkpoint& checkpoint, const std::vector<SideFile>& files, Findings& findings) {
    static const RE2 kNeedless(
        R"(\..*|latest(_universal)?|global_step\d+(_universal)?|zero_to_\w+\.py|README\.md|adapter_model\..*)");
    const fs::path& folder = checkpoint.location.folder;
    std::set<std::string> accountedFor{std::string(kReceiptFile), checkpoint.location.path.filename()};
    for (const SideFile& file : files) accountedFor.insert(*fs::path(file.name).begin());
    for (const CheckpointFile& file : checkpoint.files)
        accountedFor.insert(file.path.parent_path().filename());
    std::vector<std::string> names = listFolder(folder);
    std::erase_if(names, [&](const std::string& name) {
        return accountedFor.contains(name) || RE2::FullMatch(name, kNeedless) ||
               isEntryFile(wholeNameOfShard(name).value_or(name));
    });
    warnOfLeftBehind(folder, names, findings);
}

}  // namespace

std::vector<SideFile> filesBesideStep(const Checkpoint& checkpoint, const ExportOptions& options,
                                      Findings& findings) {
    const Location& location = checkpoint.location;
    std::vector<SideFile> files = findSideFiles(
        {.folders = location.sideFolders,
         .runFolder = location.runFolder,
         .hasCustomCode = checkpoint.facts.modelConfigJson.find("\"auto_map\"") != std::string::npos,
         .allowDamage = options.allowDamage},
        findings);
    for (const std::string_view name : {kConfigFile, kAdapterConfigFile}) {
        const fs::path config = findSideFile(location, name);
        if (!config.empty()) files.push_back(soundCopyOf(config.parent_path(), config.filename()));
    }
    const size_t ofModel = files.size();
    addTrainersFiles(location, files, findings);
    warnOfLoadingTheBest(files, findings);
    warnOfStrangersInTag(checkpoint, findings);
    // Only a trainer's files show that the folder is this step's own.
    if (files.size() > ofModel && options.destination != location.folder)
        warnOfWhatStays(checkpoint, files, findings);
    return files;
}

}  // namespace lens
