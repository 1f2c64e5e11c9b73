#include "core/values/export_options.h"

#include <re2/re2.h>

#include <cmath>

#include "core/base/error.h"
#include "core/base/text.h"

namespace lens {

std::string globForName(const std::string& name) {
    std::string glob;
    for (const char c : name) {
        if (std::string_view("*?[\\").find(c) != std::string_view::npos) glob += '\\';
        glob += c;
    }
    return glob;
}

std::string_view nameOf(TiePolicy policy) {
    constexpr std::array<std::string_view, 3> kNames{"auto", "copy", "drop"};
    return kNames[static_cast<size_t>(policy)];
}

std::string_view nameOf(LoraMode mode) {
    constexpr std::array<std::string_view, 3> kNames{"none", "adapter", "merge"};
    return kNames[static_cast<size_t>(mode)];
}

std::string_view nameOf(Naming naming) {
    return naming == Naming::Live ? "live" : "published";
}

int64_t parseShardSize(std::string_view text) {
    static const RE2 kSize(R"((\d{0,18})(?:\.(\d{1,9}))?\s*(?:([kmgt])(i?)b|b?))");
    const std::string size = lowerCase(trim(text));
    if (size == "none") return kNoShardLimit;
    std::string whole;
    std::string fraction;
    std::string prefix;
    std::string binary;
    if (RE2::FullMatch(size, kSize, &whole, &fraction, &prefix, &binary)) {
        const size_t power = prefix.empty() ? 0 : std::string_view("kmgt").find(prefix) + 1;
        const long double unit = std::pow(binary.empty() ? 1000.0L : 1024.0L, power);
        const long double bytes = parseDigits(whole).value_or(0) * unit +
                                  parseDigits(fraction).value_or(0) * unit / std::pow(10.0L, fraction.size());
        const bool splitsAByte = !fraction.empty() && prefix.empty();
        if (bytes >= kNoShardLimit && !splitsAByte) return kNoShardLimit;
        if (bytes >= 1 && !splitsAByte) return static_cast<int64_t>(bytes);
    }
    throw Error(Code::BadUsage,
                "'{}' is not a shard size. Give one such as 5GB, 1.5 GB, 500MiB or 1000000 (bytes), or none.",
                text);
}

}  // namespace lens
