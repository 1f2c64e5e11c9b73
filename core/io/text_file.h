#pragma once

#include <string>

#include "core/io/descriptor.h"

namespace lens {

/// The bytes of a small file, as they are.
std::string readWholeFile(const fs::path& path);

/// A small text file as UTF-8. Drops a byte-order mark, and decodes the UTF-16 that PowerShell writes.
std::string readTextFile(const fs::path& path);

}  // namespace lens
