#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/patterns.h"
#include "core/formats/json.h"

namespace lens {

struct Checkpoint;
struct LoraName;
struct Tensor;

/// What was saved with an adapter's config, and the checkpoint lacks.
struct BesideConfig {
    /// Beside a run, PEFT's own file, which has the embeddings if tokens were added. Beside a saved adapter,
    /// the other trained modules. Null if there is no such file, or it adds nothing.
    std::shared_ptr<const Checkpoint> tensors;
    bool areTrained = false;                 // which of the two it is
    std::vector<std::string> savedByPeft;    // the names in PEFT's file that are no part of the adapter
    std::vector<fs::path> tokenizerFolders;  // nearest first
    bool namesFactorsAsRun = false;

    bool holds(const Tensor& tensor) const;
    /// Of the adapter's own parts, a run lacks only factors that it kept frozen.
    bool maySupply(const LoraName& name) const;
};

/// An adapter_config.json.
class LoraConfig {
public:
    static LoraConfig read(const fs::path& file);
    /// For a run that saved none.
    static LoraConfig derived(Json json) { return {std::move(json), {}}; }

    const Json& json() const { return json_; }
    bool isDerived() const { return file_.empty(); }
    bool isSet(std::string_view key) const { return member(json_, key) == true; }

    /// The target is a module, or one of `target_parameters`.
    double rankOf(const std::string& target) const { return rank_.of(target); }
    float scaleOf(const std::string& target) const;
    /// Throws if the target's rank is not `rank`: the config is then another run's.
    void requireRank(const std::string& target, int64_t rank) const;
    /// Throws if the config has another.
    void requireAlpha(double alpha) const;

    /// The full names that `target_parameters` would have in that module, if it had them.
    std::vector<std::string> parametersTargetedIn(const std::string& module) const;
    /// Whether the tensor lies in one of `modules_to_save`.
    bool replaces(const std::string& name) const;
    /// The rows that `trainable_token_indices` gives that module; nothing if it names only others.
    std::optional<std::vector<int64_t>> tokensOf(const std::string& module) const;
    /// Whether PEFT was told to adapt every module of that name, in all layers.
    bool targetsEvery(const std::string& leaf) const;
    /// How the name of the adapted class ends, if it is a classifier; else empty.
    std::string_view classificationTask() const;
    /// Whether a release of PEFT before that one saved it. The earliest recorded none.
    bool isOlderThan(const std::string& release) const;
    /// The method of initialisation, if it is one like PiSSA that takes a part out of the frozen weights.
    std::optional<std::string> changeToBase() const;

    BesideConfig beside;

private:
    /// A number with overrides per module, as `r` with `rank_pattern`.
    struct Setting {
        double usual = 0;
        Patterns modules;
        std::vector<double> overrides;

        double of(const std::string& module) const;
    };

    LoraConfig(Json json, fs::path file);
    Setting readSetting(std::string_view key, std::string_view patternKey) const;
    std::vector<std::string> namesUnder(std::string_view key) const;
    [[noreturn]] void throwUnusable(std::string_view fault) const;

    fs::path file_;
    Json json_;
    Setting rank_;
    Setting alpha_;
};

}  // namespace lens
