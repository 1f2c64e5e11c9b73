#pragma once

#include <optional>
#include <string>

namespace lens::torch {

enum class SaveKind { Dcp, RankFiles, Shards };

/// What a file's name tells.
struct FileName {
    enum class Role {
        Metadata,    // .metadata, or one rank's __3.metadata
        Data,        // __3_0.distcp
        Model,       // model_world_size_8_rank_3.pt
        Optimizer,   // optim_world_size_8_rank_3.pt
        ExtraState,  // extra_state_world_size_8_rank_3.pt
        Shard,       // shard-00004-model-00001-of-00002.safetensors, which is rank 3's too
    };

    /// Nothing for a file of no save.
    static std::optional<FileName> parse(const std::string& name);

    std::string text() const;
    SaveKind kind() const;

    Role role = Role::Metadata;
    int rank = -1;
    int part = 0;   // among the files of that rank
    int count = 0;  // of the ranks; for a shard, of the parts
};

}  // namespace lens::torch
