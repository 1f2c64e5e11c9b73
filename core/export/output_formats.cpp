#include "core/export/output_formats.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/safetensors.h"
#include "core/formats/torch_writer.h"
#include "core/values/export_options.h"

namespace lens {

bool OutputFormat::fitsFileName(std::string_view name) const {
    return std::ranges::any_of(extensions,
                               [&](std::string_view extension) { return name.ends_with(extension); });
}

std::span<const OutputFormat> outputFormats() {
    static const std::vector<OutputFormat> kFormats{
        {.info = {.name = "safetensors", .title = "safetensors", .canTie = false},
         .modelStem = "model",
         .extensions = {".safetensors"},
         .layOut = layOutSafetensors,
         .pythonLoader = "safetensors.torch.load_file"},
        {.info = {.name = "bin", .title = "pytorch_model.bin", .canTie = true},
         .modelStem = "pytorch_model",
         .extensions = {".bin", ".pt", ".pth"},
         .layOut = layOutTorchFile,
         .pythonLoader = "torch.load"},
        {.info = {.name = kLightningFormat,
                  .title = "Lightning checkpoint",
                  .canTie = true,
                  .fileExtension = ".ckpt"},
         .extensions = {".ckpt", ".pt", ".pth", ".bin"},
         .layOut = layOutTorchFile},
        {.info = {.name = kUniversalFormat, .title = "universal checkpoint", .canTie = true},
         .layOut = layOutTorchFile},
    };
    return kFormats;
}

const OutputFormat& formatNamed(std::string_view name) {
    std::vector<std::string> names;
    for (const OutputFormat& format : outputFormats()) {
        if (format.info.name == name) return format;
        names.emplace_back(format.info.name);
    }
    throw Error(Code::BadUsage, "'{}' is not an output format. Choose one of {}.", name, listNames(names));
}

const OutputFormat* formatOfFileName(std::string_view name) {
    for (const OutputFormat& format : outputFormats()) {
        if (!format.isOneFile() && format.fitsFileName(name)) return &format;
    }
    return nullptr;
}

}  // namespace lens
