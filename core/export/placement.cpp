#include "core/export/placement.h"

#include "core/base/error.h"
#include "core/io/folder.h"

namespace lens {

ExportTarget ExportTarget::of(const ExportOptions& options) {
    if (options.destination.empty()) {
        throw Error(Code::BadUsage, "Choose a destination: a folder, or one .safetensors or .bin file.");
    }
    const OutputFormat* chosen = options.format.empty() ? nullptr : &formatNamed(options.format);
    const OutputFormat* ofFile = formatOfFileName(options.destination.native());
    const fs::path destination = tidyPath(options.destination);
    if (options.isUniversal()) return {destination, false, chosen};  // a folder, whatever its name
    if (chosen != nullptr && chosen->isOneFile() &&
        (ofFile == nullptr || chosen->fitsFileName(destination.native()))) {
        if (!options.destination.has_filename() || (!options.isForElsewhere && isFolder(destination))) {
            throw Error(Code::BadUsage,
                        "The format {} is one file, but {} is a folder. Give a name such as model{}.",
                        options.format, destination.string(), chosen->info.fileExtension);
        }
        return {destination.parent_path(), true, chosen};
    }
    if (ofFile == nullptr) {
        return {destination, false, chosen != nullptr ? chosen : &outputFormats().front()};
    }

    const std::string name = destination.filename();
    if (chosen != nullptr && chosen != ofFile) {
        throw Error(Code::BadUsage, "{} is not a name for the format {}. Change one of the two.", name,
                    options.format);
    }
    if (options.modelFolder || options.lora == LoraMode::Adapter) {
        throw Error(Code::BadUsage,
                    "A model folder or an adapter is several files, but {} names one. Give a folder.", name);
    }
    return {destination.parent_path(), true, ofFile};
}

}  // namespace lens
