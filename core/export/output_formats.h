#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "core/formats/file_layout.h"
#include "core/values/export_report.h"

namespace lens {

/// A kind of weights file that an export can write. The planner, the dialog and the help know no more of it.
struct OutputFormat {
    FormatInfo info;
    std::string_view modelStem;                // of the name under which transformers looks for it
    std::vector<std::string_view> extensions;  // the usual one first
    FileLayout (*layOut)(std::span<const TensorHeader> tensors);
    std::string_view pythonLoader;

    /// Such a format must be asked for: no name implies it, and it has none in a folder.
    bool isOneFile() const { return !info.fileExtension.empty(); }
    bool fitsFileName(std::string_view name) const;
};

/// The default first.
std::span<const OutputFormat> outputFormats();

/// Throws for a name that is not in the table.
const OutputFormat& formatNamed(std::string_view name);
/// Null if no format has that extension, as for a folder.
const OutputFormat* formatOfFileName(std::string_view name);

}  // namespace lens
