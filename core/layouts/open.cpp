#include "core/layouts/open.h"

#include <memory>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/json.h"
#include "core/formats/model_config.h"
#include "core/layouts/config_tie.h"
#include "core/layouts/locate.h"
#include "core/layouts/proportion.h"
#include "core/layouts/quantized.h"
#include "core/layouts/reading.h"

namespace lens {
namespace {

Contents readContents(Reading& reading, const Located& found, const OpenOptions& options) {
    try {
        return found.family->read(reading, found.location, options);
    } catch (const Malformed& fault) {
        reading.blameEarlierFault(fault);
        const fs::path& path = found.location.path;
        throw Error(
            Code::DamagedFile,
            "{} cannot be read: {}. Its files are damaged or do not belong together; copy them again.",
            path.string(), fault.what())
            .inFile(path);
    } catch (const Error& error) {
        reading.blameEarlierFault(error);
        throw;
    }
}

/// Null if there is no file, or it cannot be read.
Json readConfigOrWarn(Reading& reading, const fs::path& file) {
    if (file.empty()) return nullptr;
    try {
        return readJsonFile(file);
    } catch (const Error& error) {
        reading.report({Code::BadConfig, error.what(), file});
        return nullptr;
    }
}

CheckpointPtr openLocated(const Located& found, const OpenOptions& options, bool withOtherSaves, Job& job);

/// Such as a critic beside the actor. One that cannot be read does not keep the others from opening.
void addOtherSaves(Reading& reading, Contents& contents) {
    std::vector<std::string> names;
    for (const fs::path& save : contents.otherSaves) {
        try {
            const CheckpointPtr other =
                openLocated(locate(save, {}), {}, /*withOtherSaves=*/false, reading.job());
            contents.savedModels.push_back(
                {.name = save.filename(), .tensors = other->tensors, .ownSave = other});
            names.push_back(save.filename());
        } catch (const Error& error) {
            if (error.code() == Code::NoCheckpoint) continue;  // it holds a data loader's state, say
            Finding warning(
                Code::SeveralModels,
                fmt::format("The step has another model, which cannot be opened. {}", error.what()));
            warning.remedies.clear();
            reading.report(std::move(warning));
        }
    }
    if (names.empty()) return;
    reading.report(
        {Code::OtherModels, fmt::format("This is {}. The step also holds {}, which an export leaves out.",
                                        contents.modelName, listNames(names))});
}

CheckpointPtr openLocated(const Located& found, const OpenOptions& options, bool withOtherSaves, Job& job) {
    Reading reading(job);
    for (const Finding& finding : found.findings) reading.report(finding);
    Contents contents = readContents(reading, found, options);
    if (withOtherSaves) addOtherSaves(reading, contents);

    auto checkpoint = std::make_shared<Checkpoint>();
    checkpoint->location = found.location;
    checkpoint->facts = std::move(contents.facts);
    checkpoint->tensors = std::move(contents.tensors);
    checkpoint->ties = std::move(contents.ties);
    checkpoint->savedModels = std::move(contents.savedModels);
    if (!checkpoint->savedModels.empty()) checkpoint->modelName = std::move(contents.modelName);
    checkpoint->clientStateFile = std::move(contents.clientStateFile);
    checkpoint->readAdamRecord = std::move(contents.readAdamRecord);

    const fs::path configFile = findSideFile(found.location, kConfigFile);
    const Json config = readConfigOrWarn(reading, configFile);
    checkpoint->hasModelConfig = !configFile.empty();
    if (!config.is_null()) checkpoint->facts.modelConfigJson = formatJson(config);
    markQuantized(checkpoint->tensors, config);
    for (SavedModel& model : checkpoint->savedModels) markQuantized(model.tensors, config);
    addConfigTie(reading, *checkpoint, config, configFile);
    for (const Tie& tie : checkpoint->ties) {
        if (checkpoint->tensors.find(tie.alias) == nullptr)
            checkpoint->ownersOfDropped.emplace(tie.alias, tie.owner);
    }

    reading.moveInto(*checkpoint);
    refuseOutOfProportion(*checkpoint);
    return checkpoint;
}

}  // namespace

CheckpointPtr openCheckpoint(const fs::path& path, const OpenOptions& options, Job& job) {
    job.beginPhase("Opening", 0);
    return openLocated(locate(path, options.tag), options, /*withOtherSaves=*/true, job);
}

}  // namespace lens
