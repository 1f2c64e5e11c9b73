#include "core/export/fingerprint.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/base/crc.h"
#include "core/formats/model_config.h"

namespace lens {
namespace {

constexpr std::string_view kResumeHeader = "shardlens resume ";
/// Raise it when the same plan would give other bytes, and keep reading the earlier ones.
constexpr int kResumeVersion = 2;

/// File names, not paths: nodes may mount the same files at different places.
uint64_t digestOfInputs(const ExportPlan& plan) {
    std::vector<std::string> lines;
    for (const InputFilePtr& input : plan.inputs.files()) {
        const FileIdentity& identity = input->identity();
        lines.push_back(fmt::format("{} {} {} {}\n", input->path().filename().string(), identity.bytes,
                                    identity.modifiedNs, identity.changedNs));
    }
    std::ranges::sort(lines);
    uint64_t digest = 0;
    for (const std::string& line : lines) digest = digestOf(line, digest);
    return digest;
}

/// `method` says how the values come about; the rest is where they go.
uint64_t digestOfOutputs(const ExportPlan& plan, const std::string& method,
                         const std::vector<SideFile>& sideFiles) {
    uint64_t digest = digestOf(method);
    for (const Shard& shard : plan.shards) {
        digest = digestOf(shard.name, digest);
        for (size_t i = 0; i < shard.entries.size(); ++i) {
            const auto& [item, aliases] = shard.entries[i];
            std::string names = item.name;
            for (const std::string& alias : aliases) names += ',' + alias;
            const std::string line =
                fmt::format("{} {} {} {} {}\n", item.origin->name, names, nameOf(item.dtype()),
                            fmt::join(item.source->shape(), ","), shard.layout.dataOffsets[i]);
            digest = digestOf(line, digest);
        }
    }
    for (const SideFile& file : sideFiles) digest = digestOf(file.name + file.content, digest);
    return digest;
}

std::string fingerprintIn(int version, const ExportPlan& plan, const std::string& method,
                          const std::vector<SideFile>& sideFiles) {
    return fmt::format("{}{}\ninputs {:016x}\noutputs {:016x}\n", kResumeHeader, version,
                       digestOfInputs(plan), digestOfOutputs(plan, method, sideFiles));
}

/// That version changed only the dtype in config.json. A resumed export writes its side files anew.
std::vector<SideFile> sideFilesOfFirstVersion(const ExportPlan& plan) {
    std::vector<SideFile> files = plan.sideFiles;
    const auto config = std::ranges::find(files, kConfigFile, &SideFile::name);
    if (config == files.end() || plan.inputs.model.configFile.empty()) return files;
    Json asSaved = readJsonFile(plan.inputs.model.configFile);
    setDType(asSaved, plan.options.dtype);
    config->content = formatJson(asSaved);
    return files;
}

}  // namespace

std::string fingerprintOf(const ExportPlan& plan) {
    const bool mayOverflow = plan.options.overflow == OverflowPolicy::Warn;
    return fingerprintIn(kResumeVersion, plan,
                         fmt::format("{}\noverflow {}", fmt::join(plan.history, "\n"), mayOverflow),
                         plan.sideFiles);
}

std::string firstVersionFingerprintOf(const ExportPlan& plan) {
    const ExportOptions& options = plan.options;
    const std::optional<LoraConfig>& config = plan.inputs.adapterConfig;
    return fingerprintIn(
        1, plan,
        fmt::format("{} {} {} {}", nameOf(options.state), nameOf(options.lora),
                    options.overflow == OverflowPolicy::Warn, config ? formatJson(config->json()) : ""),
        sideFilesOfFirstVersion(plan));
}

std::string fingerprintOfArrival(const std::string& ofPlan) {
    constexpr int kArrivalVersion = 1;
    return fmt::format("{}arrival {}\nplan {:016x}\n", kResumeHeader, kArrivalVersion, digestOf(ofPlan));
}

bool isKeptPlan(const std::string& fingerprint) {
    return fingerprint.starts_with(kResumeHeader);
}

}  // namespace lens
