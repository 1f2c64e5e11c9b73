#include "core/service/formats.h"

#include "core/base/error.h"
#include "core/export/output_formats.h"
#include "core/values/export_options.h"

namespace lens {

std::vector<FormatInfo> exportFormats() {
    std::vector<FormatInfo> formats;
    for (const OutputFormat& format : outputFormats()) {
        if (format.info.name != kUniversalFormat) formats.push_back(format.info);
    }
    return formats;
}

std::optional<FormatInfo> formatOfDestination(const fs::path& destination) {
    const OutputFormat* format = formatOfFileName(destination.native());
    return format != nullptr ? std::optional(format->info) : std::nullopt;
}

void requireFolderForSteps(const fs::path& destination) {
    if (!destination.empty() && !formatOfDestination(destination)) return;
    throw Error(Code::BadUsage,
                "Several steps need a folder as their destination, and '{}' is no name for one.",
                destination.string());
}

}  // namespace lens
