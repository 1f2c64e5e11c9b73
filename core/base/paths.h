#pragma once

#include <filesystem>

namespace lens {

/// Whether `path` is in `folder`, at any depth. By their text alone, so both should be tidy.
inline bool liesBelow(const std::filesystem::path& path, const std::filesystem::path& folder) {
    return path.native().starts_with((folder / "").native());
}

}  // namespace lens
