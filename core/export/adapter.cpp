#include "core/export/adapter.h"

#include <fmt/format.h>

#include "core/base/error.h"
#include "core/formats/model_config.h"
#include "core/io/folder.h"
#include "core/transform/lora_names.h"

namespace lens {
namespace {

class Adapter final : public Package {
public:
    std::string weightsName(const OutputFormat& format) const override {
        return fmt::format("adapter_model{}", format.extensions[0]);
    }

    bool mayBeSharded() const override { return false; }
    std::string_view receiptKind() const override { return "adapter"; }

    Extras extrasFor(const ExportInputs& inputs, const ExportOptions& options,
                     const StateDict& /*items*/) const override {
        return {.files = {SideFile::with(kAdapterConfigFile, formatJson(inputs.adapterConfig->json()))},
                .loadingCode = fmt::format("model = peft.PeftModel.from_pretrained(base_model, {})",
                                           pythonLiteral(options.destination))};
    }
};

}  // namespace

LoraConfig findAdapterConfig(const ExportInputs& inputs, const ExportOptions& options) {
    const Checkpoint& checkpoint = *inputs.checkpoint;
    const fs::path& base = options.base;
    if (!hasLora(checkpoint)) {
        throw Error(Code::BadAdapter, "{} holds no LoRA tensors.", checkpoint.location.path.string())
            .withRemedy(Remedy::LeaveLoraAlone);
    }
    const fs::path beside = findSideFile(checkpoint.location, kAdapterConfigFile);
    if (!beside.empty()) return LoraConfig::read(beside);
    if (!base.empty() && isFile(base / kAdapterConfigFile))
        return LoraConfig::read(base / kAdapterConfigFile);
    throw Error(
        Code::BadAdapter,
        "{} has no {}, which alone has LoRA's alpha. Copy the one that PEFT saved for this run there.",
        checkpoint.location.folder.string(), kAdapterConfigFile)
        .inFile(checkpoint.location.folder / kAdapterConfigFile);
}

std::shared_ptr<const Package> adapterPackageFor(const ExportInputs& /*inputs*/) {
    return std::make_shared<Adapter>();
}

}  // namespace lens
