#pragma once

#include <string>
#include <vector>

#include "core/base/patterns.h"
#include "core/formats/json.h"
#include "core/model/source.h"

namespace lens {

/// How to join tensor-parallel slices: DeepSpeed's `universal_checkpoint_info`, or a file of the same form.
class JoinRules {
public:
    enum class Join {
        Unknown,
        Unsupported,
        Replicated,
        Average,
        Halves,
        SubParameters,
        Dimension1,
        Dimension0
    };

    /// With `listsEverything` false, a name that no rule matches is joined on dimension 0, as DeepSpeed does.
    JoinRules(const Json& info, bool listsEverything);

    static std::string example();

    Join joinFor(const std::string& name) const;
    bool names(const std::string& name) const { return explicitJoin(name) != Join::Unknown; }

    /// Throws an Error that says why the slices do not join.
    SourcePtr join(const std::string& name, const std::vector<SourcePtr>& slices) const;

private:
    Join explicitJoin(const std::string& name) const;
    SourcePtr joinSubParameters(const std::string& name, const std::vector<SourcePtr>& slices) const;

    Json info_;
    bool listsEverything_;
    std::vector<std::pair<Join, Patterns>> rules_;  // the first that matches applies
    Patterns vocabulary_;
    Patterns subParameters_;
    std::vector<std::pair<std::string, size_t>>
        subParameterEntries_;  // each pattern, and its place in the info
    std::vector<std::string> unsupportedReasons_;
};

}  // namespace lens
