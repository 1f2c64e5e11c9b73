#include "core/export/output_formats.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/safetensors.h"
#include "core/formats/torch_writer.h"

namespace lens {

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
        for (const std::string_view extension : format.extensions) {
            if (name.ends_with(extension)) return &format;
        }
    }
    return nullptr;
}

}  // namespace lens
