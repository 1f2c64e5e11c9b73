#include "core/layouts/tensor_parallel.h"

#include <algorithm>
#include <map>

#include "core/layouts/join_rules.h"
#include "core/model/nodes.h"

namespace lens {
namespace {

/// Each pipeline stage may list only its own names.
Json mergedRules(const std::vector<const ModelFile*>& stages) {
    Json merged;
    for (const ModelFile* stage : stages) {
        if (!stage->tensorParallelRules.is_object() || stage->tensorParallelRules == merged) continue;
        for (const auto& entry : stage->tensorParallelRules.items()) {
            Json& known = merged[entry.key()];
            if (known.is_array() && entry.value().is_array()) {
                known.insert(known.end(), entry.value().begin(), entry.value().end());
            } else if (known.is_object() && entry.value().is_object()) {
                known.update(entry.value());
            } else if (known.is_null()) {
                known = entry.value();
            }
        }
    }
    return merged;
}

void refuseUnknownKeys(const Json& rules) {
    const auto isRule = [](const std::string& key) {
        return key.starts_with("parameter_") || key.ends_with("_patterns");
    };
    const Patterns known(
        {"(tp_replicated|pipeline_replicated|vocabulary|autotp_unsupported)_parameter_patterns$",
         "parameter_(to_average|with_(row|column)_parallelism)_patterns$",
         "parameter_with_(2_sub_params_cat_dim_0|sub_params)$"});
    bool hasRule = false;
    for (const auto& entry : rules.items()) {
        if (isRule(entry.key()) && !known.matches(entry.key()))
            throw Error("'{}' is not a known rule", entry.key());
        hasRule |= isRule(entry.key());
    }
    if (!hasRule) throw Error("it holds no rule");
}

std::optional<JoinRules> chooseRules(const std::vector<const ModelFile*>& stages, const fs::path& rulesFile) {
    const Json info = rulesFile.empty() ? mergedRules(stages) : readJsonFile(rulesFile);
    if (rulesFile.empty() && info.is_null()) return std::nullopt;
    const ModelFile& model = *stages[0];
    // Up to 0.19.3, AutoTP does not list what it leaves whole, so "no match" does not mean "split".
    const bool isOldAutoTp = member(member(model.config, "tensor_parallel"), "autotp_size").is_number() &&
                             isOlderThan(model.version, {0, 19, 4});
    try {
        if (!rulesFile.empty()) refuseUnknownKeys(info);
        return JoinRules(info, rulesFile.empty()
                                   ? isOldAutoTp
                                   : info.contains("parameter_with_column_parallelism_patterns"));
    } catch (const Error& error) {
        throw Error("The tensor-parallel rules in {} cannot be used: {}. Give --tp-rules a file such as:\n{}",
                    (rulesFile.empty() ? model.path() : rulesFile).string(), error.what(),
                    JoinRules::example());
    }
}

class TableJoin {
public:
    TableJoin(Reading& reading, const std::vector<TensorTable>& ranks, std::optional<JoinRules> rules)
        : reading_(reading), ranks_(ranks), rules_(std::move(rules)) {}

    Tensor join(const Tensor& first) {
        Tensor joined = first;
        joined.copies.clear();
        try {
            std::vector<const Tensor*> slices;
            for (const TensorTable& rank : ranks_) {
                slices.push_back(rank.find(first.name));
                if (slices.back() == nullptr)
                    throw Error("a tensor-parallel rank's file that should hold it is missing or damaged");
            }
            joinStates(slices, joined);
        } catch (const Error& error) {
            joined.states = {};
            joined.states[State::Weights] =
                missing(lossFor(error.what()), first.weights().dtype(), first.weights().shape());
        }
        return joined;
    }

private:
    void joinStates(const std::vector<const Tensor*>& slices, Tensor& joined) const {
        const auto across = [&](const std::function<SourcePtr(const Tensor&)>& pick) {
            std::vector<SourcePtr> sources;
            for (const Tensor* slice : slices) {
                sources.push_back(pick(*slice));
                if (!sources.back()) return std::vector<SourcePtr>{};
            }
            return sources;
        };
        const auto weights = across([](const Tensor& tensor) { return tensor.states[State::Weights]; });
        if (weights[0] == weights[1]) {  // a universal checkpoint's, which are whole
            joined.states[State::Module] = nullptr;
            return;
        }
        // Rules describe parameters. A buffer is taken for replicated, which the export verifies.
        const bool isPlainBuffer =
            joined.kind == TensorKind::Buffer && !(rules_ && rules_->names(joined.name));
        if (!rules_ && !isPlainBuffer)
            throw Error("the checkpoint does not record how its tensors were split");
        const auto joinSlices = [&](const std::vector<SourcePtr>& sources) {
            return sources.empty() ? nullptr
                   : isPlainBuffer ? sources[0]
                                   : rules_->join(joined.name, sources);
        };

        const bool moduleIsWeights =
            std::ranges::none_of(slices, &Tensor::hasSeparateModuleCopy) && joined.states[State::Module];
        for (const State state : kStates)
            joined.states[state] =
                joinSlices(across([&](const Tensor& tensor) { return tensor.states[state]; }));
        if (moduleIsWeights) joined.states[State::Module] = joined.states[State::Weights];
        joined.inferred = std::ranges::any_of(slices, &Tensor::inferred);
        joined.averaged = !isPlainBuffer && rules_->joinFor(joined.name) == JoinRules::Join::Average;

        for (size_t index = 0; index < slices[0]->copies.size(); ++index) {
            const auto copy = joinSlices(across([&](const Tensor& tensor) {
                return index < tensor.copies.size() ? tensor.copies[index].source : nullptr;
            }));
            if (copy)
                joined.copies.push_back({Copy::Holder::PipelineStage, slices[0]->copies[index].index, copy});
        }
        if (!isPlainBuffer && rules_->joinFor(joined.name) != JoinRules::Join::Replicated) return;
        for (size_t rank = 1; rank < weights.size(); ++rank) {
            if (weights[rank]->shape() != weights[0]->shape())
                throw Error("no rule covers it, and its shape differs between ranks");
            joined.copies.push_back({Copy::Holder::TensorParallelRank, static_cast<int>(rank),
                                     joinSlices(std::vector(weights.size(), weights[rank]))});
        }
    }

    LossPtr lossFor(const std::string& reason) {
        LossPtr& loss = losses_[reason];
        if (!loss) {
            const fs::path& folder = reading_.checkpoint().location.path;
            loss = reading_.lose(
                "tp-rules",
                fmt::format("{} is split over {} tensor-parallel ranks, and a tensor cannot be joined: {}. "
                            "Say how to join with --tp-rules FILE, where FILE is like:\n{}",
                            folder.string(), ranks_.size(), reason, JoinRules::example()));
        }
        return loss;
    }

    Reading& reading_;
    const std::vector<TensorTable>& ranks_;
    std::optional<JoinRules> rules_;
    std::map<std::string, LossPtr> losses_;
};

}  // namespace

TensorTable joinTensorParallel(Reading& reading, const std::vector<TensorTable>& ranks,
                               const std::vector<const ModelFile*>& stages, const fs::path& rulesFile) {
    if (!rulesFile.empty()) reading.open(rulesFile);
    TableJoin join(reading, ranks, chooseRules(stages, rulesFile));
    TensorTable joined;
    for (const TensorTable& rank : ranks) {
        for (const Tensor& tensor : rank) {
            if (joined.find(tensor.name) == nullptr)
                joined[tensor.name] = tensor.isAlias() ? tensor : join.join(tensor);
        }
    }
    for (Tensor& tensor : joined) {
        if (tensor.isAlias()) tensor.states = joined.find(tensor.owner)->states;
    }
    return joined;
}

}  // namespace lens
