#pragma once

#include <string_view>

#include "core/io/input_file.h"

namespace lens {

enum class Container { TorchZip, TorchLegacy, Safetensors };

/// Tells the format from the first bytes. For anything else, throws and says what the file is instead.
Container detectContainer(const InputFile& file);

[[noreturn]] void throwTruncated(const InputFile& file, std::string_view evidence);
[[noreturn]] void throwCorrupt(const InputFile& file, std::string_view evidence);

}  // namespace lens
