#include "core/export/diffusers_folder.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/model_config.h"
#include "core/formats/weight_names.h"
#include "core/io/folder.h"
#include "core/io/text_file.h"

namespace lens {
namespace {

std::string classIn(const Json& config) {
    static const RE2 kPlainName(R"([A-Za-z]\w*)");  // it goes into a line for pasting
    const Json& name = member(config, "_class_name");
    return name.is_string() && RE2::FullMatch(name.get<std::string>(), kPlainName) ? name.get<std::string>()
                                                                                   : "AutoModel";
}

/// As it is, unless it would have trained weights taken for a quantized base's codes.
std::string configFor(const TargetModel& model, const StateDict& items) {
    const bool isQuantized =
        std::ranges::any_of(items, [](const Item& item) { return item.origin->quantized; });
    if (isQuantized || !model.config.contains("quantization_config")) return readTextFile(model.configFile);
    Json config = model.config;
    config.erase("quantization_config");
    return formatJson(config);
}

}  // namespace

std::string DiffusersFolder::weightsName(const OutputFormat& format) const {
    return fmt::format("{}{}", kDiffusersStem, format.extensions[0]);
}

bool DiffusersFolder::supersedes(const std::string& name, const OutputFormat& /*written*/) const {
    return isDiffusersWeightsName(name);
}

Extras DiffusersFolder::extrasFor(const ExportInputs& inputs, const ExportOptions& options,
                                  const StateDict& items) const {
    if (!options.isForElsewhere)
        refuseWholePipeline(options.destination, "destination", Code::BadDestination);
    const std::string name = classIn(inputs.model.config);
    // Only with this does diffusers look for the index of .bin shards.
    const bool isPickled = options.format == "bin";
    Extras extras{.files = {SideFile::with(kConfigFile, configFor(inputs.model, items))},
                  .loadingCode = fmt::format("model = diffusers.{}.from_pretrained({}{})", name,
                                             pythonLiteral(options.destination),
                                             isPickled ? ", use_safetensors=False" : ""),
                  .purpose = fmt::format("A {} folder{}, for diffusers", name, wordsOnMerging(options))};
    if (mayLackTensors(inputs, options)) {
        extras.findings.emplace_back(Code::PartialModel, "The folder may lack some of the model's tensors, "
                                                         "which diffusers then leaves untrained or refuses.");
    }
    return extras;
}

void refuseWholePipeline(const fs::path& folder, std::string_view role, Code code) {
    if (!isFile(folder / "model_index.json")) return;
    std::vector<std::string> models = listFolder(folder);
    std::erase_if(models, [&](const std::string& name) { return !isFile(folder / name / kConfigFile); });
    throw Error(code,
                "The {}, {}, is a whole diffusers pipeline. Give the folder of the model that was trained{}.",
                role, folder.string(), models.empty() ? "" : ": one of " + listNames(models))
        .inFile(folder);
}

}  // namespace lens
