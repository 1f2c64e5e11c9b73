// The calls into the libraries that encode and compress.

#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace lens::remote {

/// A message as a tree of arrays, numbers, strings and bytes.
using Packed = nlohmann::json;

std::string toMessagePack(const Packed& message);
/// Throws Malformed, also for one that is too deep or has too many values.
Packed fromMessagePack(std::string_view bytes);

/// Empty if it does not shrink.
std::string deflatedIfSmaller(std::string_view bytes);
/// Throws Malformed unless it comes to just that size.
std::string inflated(std::string_view deflated, size_t size);

std::string gzipped(std::string_view bytes);

}  // namespace lens::remote
