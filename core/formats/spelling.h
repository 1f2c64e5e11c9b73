// A tensor has one name in memory, its live name, and in many models another in the published files:
//
//     model.layers.3.mlp.gate.weight             model.layers.3.block_sparse_moe.gate.weight
//     model.layers.3.mlp.experts.down_proj       model.layers.3.block_sparse_moe.experts.*.w2.weight
//
// A rule replaces a prefix of whole name parts, and the longest wins. In a rule, # stands for any number, and
// * for an expert's. A name that is already published stays as it is.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace lens {

struct Renaming {
    enum class Kind {
        Rename,
        Unstack,    // each expert's rows are dealt out evenly to the names in `to`
        Transpose,  // each expert's matrix
    };

    std::string from;
    std::vector<std::string> to;
    Kind kind = Kind::Rename;
    size_t hiddenAxis = 0;  // of an expert's live matrix, which tells whether it is transposed already
};

struct Spelling {
    struct Published {
        std::vector<std::string> names;  // several, or with a *, only if the rule unstacks
        const Renaming* rule = nullptr;  // null if the tensor stays as it is
    };

    struct Live {
        std::string name;
        const Renaming* rule = nullptr;
        size_t piece = 0;  // which of the rule's names it has
        int64_t expert = 0;
    };

    std::vector<Renaming> rules;
    /// To the published names, from those that transformers 5 saves a model under if it did not load it.
    std::vector<Renaming> misspellings;

    bool isMisspelled(std::string_view name) const;
    Published published(std::string_view name) const;
    /// The first of those names, for the first expert.
    std::string firstPublished(std::string_view name) const;
    /// The reverse; of two rules that give one name, by the earlier.
    Live live(std::string_view spelled) const;
};

std::string withExpert(std::string_view name, int64_t expert);

/// Whether the name is that module's own, or lies inside it. Everything lies inside "".
bool isUnder(std::string_view name, std::string_view module);

}  // namespace lens
