#include "core/export/fingerprint.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/base/crc.h"

namespace lens {
namespace {

/// The number is the resume format's version. Raise it when the same plan would give other bytes.
constexpr std::string_view kResumeHeader = "shardlens resume 1\n";

}  // namespace

std::string fingerprintOf(const ExportPlan& plan) {
    if (!plan.options.resume && !plan.options.task) return "not resumable\n";

    // File names, not paths: nodes may mount the same files at different places.
    std::vector<std::string> inputs;
    for (const InputFilePtr& input : plan.inputs()) {
        const FileIdentity& identity = input->identity();
        inputs.push_back(fmt::format("{} {} {} {}\n", input->path().filename().string(), identity.bytes,
                                     identity.modifiedNs, identity.changedNs));
    }
    std::ranges::sort(inputs);
    uint64_t inputDigest = 0;
    for (const std::string& input : inputs) inputDigest = digestOf(input, inputDigest);

    const ExportOptions& options = plan.options;
    uint64_t outputDigest = digestOf(fmt::format("{} {} {} {}", nameOf(options.state), nameOf(options.lora),
                                                 options.overflow == OverflowPolicy::Warn, plan.recipe));
    for (const Shard& shard : plan.shards) {
        outputDigest = digestOf(shard.name, outputDigest);
        for (size_t i = 0; i < shard.headers.size(); ++i) {
            const TensorHeader& header = shard.headers[i];
            outputDigest = digestOf(
                fmt::format("{} {} {} {} {}\n", shard.items[i].origin->name, fmt::join(header.names, ","),
                            nameOf(header.dtype), fmt::join(header.shape, ","), shard.layout.dataOffsets[i]),
                outputDigest);
        }
    }
    for (const SideFile& file : plan.sideFiles)
        outputDigest = digestOf(file.name + file.content, outputDigest);
    return fmt::format("{}inputs {:016x}\noutputs {:016x}\n", kResumeHeader, inputDigest, outputDigest);
}

bool isKeptPlan(const std::string& fingerprint) {
    return fingerprint.starts_with(kResumeHeader);
}

}  // namespace lens
