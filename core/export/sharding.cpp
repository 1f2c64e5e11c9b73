#include "core/export/sharding.h"

#include <algorithm>
#include <map>

#include "core/base/checked.h"
#include "core/base/text.h"
#include "core/formats/model_config.h"
#include "core/formats/safetensors.h"
#include "core/formats/torch_writer.h"
#include "core/formats/weight_names.h"

namespace lens {
namespace {

/// safetensors cannot alias, so each further name of a tensor is either dropped or written again.
void dropTiedNames(ExportPlan& plan, StateDict& items, bool configTiesHead) {
    const TiePolicy policy = plan.options.ties;
    if (policy == TiePolicy::Copy || (policy == TiePolicy::Auto && !configTiesHead)) return;
    const auto preference = [](const Item& item) {
        return std::pair(!isHeadName(item.name), !item.origin->isAlias());
    };
    std::unordered_map<const Source*, const Item*> keepers;
    for (const Item& item : items) {
        const Item*& keeper = keepers[item.source.get()];
        if (keeper == nullptr || preference(item) > preference(*keeper)) keeper = &item;
    }
    StateDict kept;
    std::vector<std::string> dropped;
    for (const Item& item : items) {
        const Item& keeper = *keepers[item.source.get()];
        const bool mayGo = policy == TiePolicy::Drop ? item.origin->isAlias() || keeper.origin->isAlias() ||
                                                           item.origin == keeper.origin
                                                     : isHeadName(item.name) && isEmbeddingName(keeper.name);
        if (&keeper != &item && mayGo) {
            dropped.push_back(item.name);
        } else {
            kept.push_back(item);
        }
    }
    if (!dropped.empty())
        plan.findings.push_back(
            {Severity::Note, "dropped-ties", fmt::format("Left out the tied {}.", listNames(dropped))});
    items = std::move(kept);
}

/// Greedy and in order. A tensor over the limit gets a shard at once, while the current one stays open.
std::vector<Shard> pack(std::vector<TensorHeader> headers, StateDict items, int64_t limit) {
    std::vector<Shard> shards;
    Shard current;
    int64_t currentBytes = 0;
    for (size_t i = 0; i < headers.size(); ++i) {
        const int64_t bytes = headers[i].bytes();
        if (bytes > limit) {
            shards.push_back({.headers = {std::move(headers[i])}, .items = {std::move(items[i])}});
            continue;
        }
        if (checkedAdd(currentBytes, bytes) > limit) {
            shards.push_back(std::exchange(current, {}));
            currentBytes = 0;
        }
        current.headers.push_back(std::move(headers[i]));
        current.items.push_back(std::move(items[i]));
        currentBytes += bytes;
    }
    if (!current.headers.empty()) shards.push_back(std::move(current));
    return shards;
}

std::string indexOf(const std::vector<Shard>& shards) {
    JsonTable index;
    int64_t total = 0;
    for (const Shard& shard : shards) {
        total += shard.dataBytes();
        for (const TensorHeader& header : shard.headers) {
            for (const std::string& name : header.names) index["weight_map"][name] = shard.name;
        }
    }
    index["metadata"]["total_size"] = total;
    return index.dump(2) + '\n';
}

std::string wholeNameOf(const ExportPlan& plan) {
    const bool isBin = plan.options.format == Format::Bin;
    if (plan.isSingleFile) return plan.options.destination.filename();
    if (plan.options.lora == LoraMode::Adapter)
        return isBin ? "adapter_model.bin" : "adapter_model.safetensors";
    return isBin ? "pytorch_model.bin" : "model.safetensors";
}

}  // namespace

SideFile sideFileWith(std::string name, std::string content) {
    const int64_t bytes = std::ssize(content);
    return {.name = std::move(name), .content = std::move(content), .bytes = bytes};
}

void planShards(ExportPlan& plan, StateDict items, bool configTiesHead) {
    const bool isBin = plan.options.format == Format::Bin;
    if (!isBin) dropTiedNames(plan, items, configTiesHead);

    std::vector<TensorHeader> headers;
    StateDict written;
    std::unordered_map<const Source*, size_t> headerOfSource;
    for (Item& item : items) {
        quoteJson(item.name);  // throws for a name that no reader would accept
        const auto [known, isNew] = headerOfSource.emplace(item.source.get(), headers.size());
        if (isBin && !isNew) {
            headers[known->second].names.push_back(item.name);
            continue;
        }
        const bool isCast = isFloating(item.source->dtype()) && !item.origin->quantized;
        headers.push_back(
            {{item.name}, isCast ? plan.options.dtype : item.source->dtype(), item.source->shape()});
        written.push_back(std::move(item));
    }

    const bool mustBeOneFile = plan.isSingleFile || plan.options.lora == LoraMode::Adapter;
    plan.shards = pack(std::move(headers), std::move(written),
                       mustBeOneFile ? kNoShardLimit : plan.options.maxShardBytes);
    plan.entryFile = wholeNameOf(plan);
    for (size_t i = 0; i < plan.shards.size(); ++i) {
        Shard& shard = plan.shards[i];
        shard.name =
            plan.shards.size() == 1 ? plan.entryFile : shardName(plan.entryFile, i + 1, plan.shards.size());
        shard.layout = isBin ? layOutTorchFile(shard.headers) : layOutSafetensors(shard.headers);
    }
    if (plan.shards.size() == 1) return;
    plan.entryFile += kIndexSuffix;
    plan.sideFiles.insert(plan.sideFiles.begin(), sideFileWith(plan.entryFile, indexOf(plan.shards)));
}

}  // namespace lens
