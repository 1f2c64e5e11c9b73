#include "core/transform/model_settings.h"

#include <fmt/format.h>

#include <unordered_map>

#include "core/base/text.h"
#include "core/formats/model_config.h"
#include "core/transform/quantized_layers.h"

namespace lens {
namespace {

StateDict filledFromBase(const TargetModel& model, StateDict items, Findings& findings) {
    ShapesByName names;
    std::unordered_map<std::string, size_t> trained;
    for (const Item& item : items) {
        trained.emplace(item.name, names.size());
        names.emplace(item.name, item.source->shape());
    }
    StateDict bases = model.baseSpelledLike(names);
    refusePlainWeightsOnCodes(items, bases);

    // Where the run has one end of a tie, the other is the run's too.
    std::unordered_map<const Source*, size_t> replacements;
    for (const Item& item : bases) {
        if (trained.contains(item.name)) replacements.emplace(item.source.get(), trained[item.name]);
    }
    for (Item& item : bases) {
        if (trained.contains(item.name)) continue;
        const auto replacement = replacements.find(item.source.get());
        Item added = replacement != replacements.end() ? items[replacement->second] : item;
        added.name = item.name;
        items.push_back(std::move(added));
    }
    if (items.size() > names.size()) {
        findings.emplace_back(Code::FromBase,
                              fmt::format("Took {} that the run did not save from the base.",
                                          plural(std::ssize(items) - std::ssize(names), "tensor")));
    }
    return items;
}

/// Nothing unless the model has that weight as a plain matrix.
std::optional<int64_t> rowsOf(const StateDict& items, const Architecture& architecture,
                              const std::string& name) {
    const Item* item = findByLiveName(items, architecture, name);
    if (item == nullptr || item->origin->quantized || item->source->shape().size() != 2) return std::nullopt;
    return item->source->shape()[0];
}

void settleLabels(Json& config, int64_t labels, Findings& findings) {
    constexpr int64_t kUsualLabels = 2;
    constexpr int64_t kMostLabels = 1 << 20;
    const Json& names = member(config, "id2label");
    const int64_t stated =
        names.is_object() ? std::ssize(names) : sizeAt(config, "num_labels").value_or(kUsualLabels);
    if (labels == stated || labels > kMostLabels) return;
    for (const char* key : {"id2label", "label2id"}) config.erase(key);
    config["num_labels"] = labels;
    findings.emplace_back(Code::ConfigUpdated,
                          fmt::format("config.json now has {}, as the trained classifier does, and not {}.",
                                      plural(labels, "label"), stated));
}

void settleVocabulary(Json& config, const std::string& key, int64_t rows, Findings& findings) {
    const std::optional<int64_t> stated = sizeAt(config, key);
    if (!stated || stated == rows) return;
    config[Json::json_pointer('/' + replaceAll(key, ".", "/"))] = rows;
    if (sizeAt(config, "vocab_size") == stated) config["vocab_size"] = rows;
    findings.emplace_back(
        Code::ConfigUpdated,
        fmt::format("config.json now has the vocab_size {}, as the trained model does, and not {}.", rows,
                    *stated));
}

}  // namespace

Transform fillFromBase(const TargetModel& model) {
    return {"fill from the base", [model](StateDict items, Findings& findings) {
                return filledFromBase(model, std::move(items), findings);
            }};
}

void settleClass(TargetModel& model, std::string_view task, Draft& draft) {
    Outline own;
    Outline borrowed;
    for (const Item& item : draft.items) (model.isFromBase(item) ? borrowed : own).add(item.name);
    const ClassChoice choice = chooseClass(model.config, own, borrowed, task);
    model.architecture = choice.best;
    const std::string named = classNamedIn(model.config);
    if (!model.architecture || model.architecture->name == named) return;

    std::erase_if(draft.items, [&](const Item& item) {
        return model.isFromBase(item) && !model.architecture->hasPlaceFor(item.name);
    });
    model.config["architectures"] = Json::array({model.architecture->name});
    if (!choice.rivals.empty()) {
        const std::string message = fmt::format(
            "config.json now names {}, but the tensors fit {} as well. If that was trained, load it as such, "
            "and put it under `architectures`.",
            model.architecture->name, listNames(choice.rivals));
        draft.findings.push_back(Finding(Code::ConfigUpdated, message).asWarning());
    } else if (!named.empty()) {
        draft.findings.emplace_back(
            Code::ConfigUpdated,
            fmt::format("config.json now names {}, which the tensors are of, and not {}.",
                        model.architecture->name, named));
    }
}

void settleSizes(TargetModel& model, bool mayHaveNewTokens, Draft& draft) {
    const ArchitecturePtr architecture = model.architectureOrBases();
    if (!architecture) return;
    const std::optional<int64_t> labels = rowsOf(draft.items, *architecture, architecture->classifier);
    if (labels && architecture->name.ends_with("ForCTC")) {  // whose labels are its vocabulary
        settleVocabulary(model.config, "vocab_size", *labels, draft.findings);
    } else if (labels) {
        settleLabels(model.config, *labels, draft.findings);
    }

    const std::optional<int64_t> rows = rowsOf(draft.items, *architecture, architecture->embedding);
    if (!rows || !mayHaveNewTokens) return;
    const bool mayBeTheBases =
        model.base && rows == rowsOf(model.basePublished(), *architecture, architecture->embedding);
    if (!mayBeTheBases) settleVocabulary(model.config, architecture->vocabularyKey, *rows, draft.findings);
}

Transform keepPrecise(const ArchitecturePtr& architecture, DType dtype) {
    const auto apply = [architecture, dtype](StateDict items, Findings& /*findings*/) {
        if (architecture->fp32Modules.empty() && architecture->fp32ModulesInFp16.empty()) return items;
        // Tied names are stored once, and so in one dtype.
        std::set<const Source*> precise;
        for (const Item& item : items) {
            if (architecture->keepsInFp32(architecture->spelling.live(item.name).name, dtype))
                precise.insert(item.source.get());
        }
        for (Item& item : items) {
            if (precise.contains(item.source.get()) && isCastable(*item.source, *item.origin))
                item.cast = DType::F32;
        }
        return items;
    };
    return {"keep in fp32 what " + architecture->name + " does", apply};
}

}  // namespace lens
