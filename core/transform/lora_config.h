#pragma once

#include <string>
#include <vector>

#include "core/base/patterns.h"
#include "core/formats/json.h"

namespace lens {

/// An adapter_config.json.
class LoraConfig {
public:
    static LoraConfig read(const fs::path& file);

    const Json& json() const { return json_; }
    bool isSet(std::string_view key) const { return member(json_, key) == true; }

    /// Throws if the module's rank is not `rank`: the config is then another run's.
    void requireRank(const std::string& module, int64_t rank) const;
    float scaleOf(const std::string& module) const;

private:
    /// A number with overrides per module, as `r` with `rank_pattern`.
    struct Setting {
        double usual = 0;
        Patterns modules;
        std::vector<double> overrides;

        double of(const std::string& module) const;
    };

    LoraConfig() = default;
    Setting readSetting(std::string_view key, std::string_view patternKey) const;

    fs::path file_;
    Json json_;
    Setting rank_;
    Setting alpha_;
};

}  // namespace lens
