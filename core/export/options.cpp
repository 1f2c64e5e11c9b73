#include "core/export/options.h"

#include <re2/re2.h>

#include <cmath>

#include "core/base/error.h"
#include "core/base/text.h"

namespace lens {
namespace {

std::string shardSizeArgument(int64_t bytes) {
    if (bytes == kNoShardLimit) return "none";
    std::string_view unit;
    for (const std::string_view larger : {"KB", "MB", "GB", "TB"}) {
        if (bytes % 1000 != 0) break;
        bytes /= 1000;
        unit = larger;
    }
    return fmt::format("{}{}", bytes, unit);
}

}  // namespace

std::string_view nameOf(Format format) {
    return format == Format::Bin ? "bin" : "safetensors";
}

std::string_view nameOf(TiePolicy policy) {
    constexpr std::array<std::string_view, 3> kNames{"auto", "copy", "drop"};
    return kNames[static_cast<size_t>(policy)];
}

std::string_view nameOf(LoraMode mode) {
    constexpr std::array<std::string_view, 3> kNames{"none", "adapter", "merge"};
    return kNames[static_cast<size_t>(mode)];
}

DType parseOutputDType(std::string_view text) {
    const std::string name = lowerCase(trim(text));
    for (const DType dtype : {DType::F32, DType::F16, DType::BF16}) {
        if (name == nameOf(dtype) || name == infoOf(dtype).torchName) return dtype;
    }
    throw UsageError(
        "Unsupported output dtype '{}'. Choose fp32, fp16 or bf16 (or float32, float16, bfloat16).", text);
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
        const long double unit = std::pow(binary.empty() ? 1000.0L : 1024.0L,
                                          prefix.empty() ? 0 : std::string_view("kmgt").find(prefix) + 1);
        const long double bytes = parseDigits(whole).value_or(0) * unit +
                                  parseDigits(fraction).value_or(0) * unit / std::pow(10.0L, fraction.size());
        if (bytes >= 1 && (fraction.empty() || !prefix.empty()))
            return bytes < kNoShardLimit ? static_cast<int64_t>(bytes) : kNoShardLimit;
    }
    throw UsageError(
        "'{}' is not a shard size. Give one such as 5GB, 1.5 GB, 500MiB or 1000000 (bytes), or none.", text);
}

std::string commandLineFor(const fs::path& checkpoint, const OpenOptions& open,
                           const ExportOptions& options) {
    std::vector<std::string> words{"shardlens-cli", "export", shellQuote(checkpoint.native()),
                                   shellQuote(options.destination.native())};
    const auto add = [&](bool needed, std::string_view flag, std::string_view value = {}) {
        if (needed)
            words.push_back(value.empty() ? std::string(flag)
                                          : fmt::format("{} {}", flag, shellQuote(value)));
    };
    for (const fs::path& folder : open.alsoFolders) add(true, "--also", folder.native());
    add(!open.tensorParallelRules.empty(), "--tp-rules", open.tensorParallelRules.native());
    add(true, "--dtype", nameOf(options.dtype));
    add(options.format.has_value(), "--format", nameOf(options.format.value_or(Format::Safetensors)));
    add(options.maxShardBytes != kDefaultShardBytes, "--max-shard-size",
        shardSizeArgument(options.maxShardBytes));
    add(options.modelFolder, "--model-folder");
    add(options.lora != LoraMode::None, "--lora", nameOf(options.lora));
    add(!options.base.empty(), "--base", options.base.native());
    add(options.ties != TiePolicy::Auto, "--ties", nameOf(options.ties));
    add(options.state != State::Weights, "--state", nameOf(options.state));
    add(options.names.excludeFrozen, "--exclude-frozen");
    for (const std::string& glob : options.names.include) add(true, "--include", glob);
    for (const std::string& glob : options.names.exclude) add(true, "--exclude", glob);
    for (const std::string& prefix : options.names.stripPrefixes) add(true, "--strip-prefix", prefix);
    add(options.overflow == OverflowPolicy::Warn, "--allow-overflow");
    add(options.verify, "--verify");
    add(options.overwrite, "--overwrite");
    add(options.resume, "--resume");
    return join(words, " ");
}

}  // namespace lens
