#include "core/service/formats.h"

#include "core/export/output_formats.h"

namespace lens {

std::vector<FormatInfo> exportFormats() {
    std::vector<FormatInfo> formats;
    for (const OutputFormat& format : outputFormats()) formats.push_back(format.info);
    return formats;
}

std::optional<FormatInfo> formatOfDestination(const fs::path& destination) {
    const OutputFormat* format = formatOfFileName(destination.native());
    return format != nullptr ? std::optional(format->info) : std::nullopt;
}

}  // namespace lens
