#include "core/export/package.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/export/adapter.h"
#include "core/export/diffusers_folder.h"
#include "core/export/lightning.h"
#include "core/export/model_folder.h"
#include "core/export/universal/package.h"
#include "core/formats/weight_names.h"

namespace lens {
namespace {

/// DeepSpeed's script replaces without asking, so it must leave alone whatever it would not write itself.
class DropIn final : public Package {
public:
    std::string_view receiptKind() const override { return {}; }
    bool supersedes(const std::string& name, const OutputFormat& written) const override {
        return isWeightsFile(name, written);
    }
};

}  // namespace

std::string Package::weightsName(const OutputFormat& format) const {
    return fmt::format("{}{}", format.modelStem, format.extensions[0]);
}

std::vector<Shard> Package::pack(const ExportInputs& /*inputs*/, StateDict items, const OutputFormat& format,
                                 int64_t mostBytes) const {
    return packIntoShards(std::move(items), format, weightsName(format),
                          mayBeSharded() ? mostBytes : kNoShardLimit);
}

bool Package::supersedes(const std::string& name, const OutputFormat& /*written*/) const {
    return std::ranges::any_of(outputFormats(), [&](const OutputFormat& format) {
        return !format.modelStem.empty() && isWeightsFile(name, format);
    });
}

bool Package::isWeightsFile(const std::string& name, const OutputFormat& format) const {
    const std::string whole = weightsName(format);
    const bool isIndexOrShard = name == whole + std::string(kIndexSuffix) || wholeNameOfShard(name) == whole;
    return name == whole || (mayBeSharded() && isIndexOrShard);
}

std::shared_ptr<const Package> packageFor(const ExportOptions& options, bool isSingleFile,
                                          bool isForDiffusers) {
    if (options.format == kLightningFormat) return lightningPackage(options.destination.filename());
    if (options.isUniversal()) return universalPackage();
    if (isSingleFile) return std::make_shared<SingleFile>(options.destination.filename());
    if (options.lora == LoraMode::Adapter) return adapterPackageFor(isForDiffusers);
    if (options.modelFolder && isForDiffusers) return std::make_shared<DiffusersFolder>();
    if (options.modelFolder) return std::make_shared<ModelFolder>();
    if (options.isDropIn) return std::make_shared<DropIn>();
    return std::make_shared<Package>();
}

bool mayLackTensors(const ExportInputs& inputs, const ExportOptions& options) {
    const bool lacksFrozen = options.lora == LoraMode::None && !inputs.base &&
                             holds(inputs.checkpoint->findings, Code::FrozenNotSaved);
    return lacksFrozen || options.names.leavesSomeOut();
}

std::string_view wordsOnMerging(const ExportOptions& options) {
    return options.lora == LoraMode::Merge ? " with the adapter merged in" : "";
}

}  // namespace lens
