#include "core/layouts/torch/file_names.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include "core/base/limits.h"

namespace lens::torch {
namespace {

using Role = FileName::Role;

std::optional<FileName> parseAnyNumbers(const std::string& name) {
    static const RE2 kMetadata(R"(__(\d{1,9})\.metadata)");
    static const RE2 kData(R"(__(\d{1,9})_(\d{1,9})\.distcp)");
    static const RE2 kRanks(
        R"((model|optim|extra_state)_world_size_([1-9]\d{0,8})_rank_(0|[1-9]\d{0,8})\.pt)");
    static const RE2 kShard(R"(shard-(\d{5,6})-model-(\d{5})-of-(\d{5})\.safetensors)");
    FileName file;
    std::string role;
    if (name == ".metadata" || RE2::FullMatch(name, kMetadata, &file.rank)) return file;
    if (name.ends_with(".distcp")) {
        RE2::FullMatch(name, kData, &file.rank, &file.part);  // another writer may number them otherwise
        file.role = Role::Data;
    } else if (RE2::FullMatch(name, kRanks, &role, &file.count, &file.rank)) {
        file.role = role == "model" ? Role::Model : Role::ExtraState;
        if (role == "optim") file.role = Role::Optimizer;
    } else if (RE2::FullMatch(name, kShard, &file.rank, &file.part, &file.count) && file.rank > 0) {
        file.role = Role::Shard;
        --file.rank;
    } else {
        return std::nullopt;
    }
    return file;
}

}  // namespace

std::optional<FileName> FileName::parse(const std::string& name) {
    if (name.starts_with("._")) return std::nullopt;  // what macOS leaves beside a copy
    const std::optional<FileName> file = parseAnyNumbers(name);
    if (!file || file->rank >= limits::kRanks || file->count > limits::kRanks) return std::nullopt;
    if (file->kind() == SaveKind::RankFiles && file->rank >= file->count) return std::nullopt;
    return file;
}

std::string FileName::text() const {
    switch (role) {
        case Role::Metadata: return rank < 0 ? ".metadata" : fmt::format("__{}.metadata", rank);
        case Role::Data: return fmt::format("__{}_{}.distcp", rank, part);
        case Role::Model: return fmt::format("model_world_size_{}_rank_{}.pt", count, rank);
        case Role::Optimizer: return fmt::format("optim_world_size_{}_rank_{}.pt", count, rank);
        case Role::ExtraState: return fmt::format("extra_state_world_size_{}_rank_{}.pt", count, rank);
        case Role::Shard: break;
    }
    return fmt::format("shard-{:05}-model-{:05}-of-{:05}.safetensors", rank + 1, part, count);
}

SaveKind FileName::kind() const {
    if (role == Role::Metadata || role == Role::Data) return SaveKind::Dcp;
    return role == Role::Shard ? SaveKind::Shards : SaveKind::RankFiles;
}

}  // namespace lens::torch
