// Under tensor parallelism each rank saves a slice of a tensor, and no slice says how it was cut. Rules do:
// DeepSpeed's `universal_checkpoint_info`, or a file of the same form. Each key is a way to join, and lists
// the patterns of the names that it applies to. With
//
//     {"tp_replicated_parameter_patterns": [".*norm"], "parameter_with_row_parallelism_patterns": [".*down"]}
//
// "1.norm" is whole on every rank, "1.down" is joined on dimension 1, and "1.up" on dimension 0, by default.

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/patterns.h"
#include "core/base/shape.h"
#include "core/formats/json.h"

namespace lens::deepspeed {

/// A fused weight, such as q, k and v in one matrix, of which every rank has a piece of each.
struct SubParameters {
    Shape view;  // of a slice, but for `axis`; a -1 takes what is left
    size_t axis = 0;
    std::vector<int64_t> sizes;  // whole, along `axis`
    bool sizeIsCount = false;    // before version 0.4, a lone number counts equal sub-parameters
    std::optional<std::vector<std::vector<int64_t>>> widths;  // [sub-parameter][rank]; even if not recorded
};

struct JoinRule {
    enum class Kind { Impossible, Replicated, Average, Sum, Halves, Fused, Dimension1, Dimension0 };

    bool concatenates() const { return kind >= Kind::Halves; }
    bool addsUp() const { return kind == Kind::Average || kind == Kind::Sum; }

    Kind kind = Kind::Impossible;
    std::string pattern;              // empty if none was written for it
    std::string obstacle;             // of an impossible join
    SubParameters subParameters;      // of a fused weight
    std::optional<int64_t> realRows;  // of a padded vocabulary
};

struct JoinRules {
    struct Section {
        std::string_view key;
        Patterns patterns;
        std::vector<JoinRule> rules;  // one for each pattern
    };

    /// The first rule that matches; null if none does.
    const JoinRule* find(const std::string& name) const;
    const JoinRule& ruleFor(const std::string& name) const;
    /// How many rows are real, if that is a vocabulary that was padded to split evenly.
    std::optional<int64_t> realRowsOf(const std::string& name) const;

    double version = 0;
    std::vector<Section> sections;
    JoinRule otherwise;
    Patterns vocabularies;
    std::optional<int64_t> vocabularySize;
    std::optional<int64_t> paddedVocabularySize;
};

constexpr std::string_view kReplicatedKey = "tp_replicated_parameter_patterns";
constexpr std::string_view kRowRulesKey = "parameter_with_row_parallelism_patterns";
constexpr std::string_view kColumnRulesKey = "parameter_with_column_parallelism_patterns";
/// In a starting file: what the user has yet to move to another key.
constexpr std::string_view kUndecidedKey = "undecided_patterns";

/// From this version on, AutoTP records every fused weight and bias, and sub-parameters by their sizes.
constexpr double kCompleteRulesVersion = 0.4;

/// Whether `parseJoinRules` reads that key.
bool bearsOnJoins(std::string_view key);

/// Unless `listsEverything`, a name that no rule matches is joined on dimension 0, as DeepSpeed does.
/// Throws Malformed.
JoinRules parseJoinRules(const Json& info, bool listsEverything);

}  // namespace lens::deepspeed
