// `resize_token_embeddings` keeps the first rows of the embedding and the head, and draws any new ones at
// random. They stay frozen, and the adapter is trained on them, so they cannot be made up again. The run
// shows its number of tokens exactly in any tensor that has a row for each; failing that, its config and its
// tokenizer show that there were more than the base has.

#include "core/transform/lora_vocabulary.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/model_config.h"
#include "core/formats/tokenizer_size.h"
#include "core/model/nodes.h"

namespace lens {
namespace {

struct TokenCount {
    int64_t tokens = 0;
    int64_t inBase = 0;
    std::string witness;
};

int64_t rowsIn(const Source& source) {
    return source.shape()[0];
}

/// The tokens that a tensor of the run is made for, if it belongs to `bases` and is as wide.
std::optional<int64_t> tokensShownBy(const LoraItem& entry, const Source& bases) {
    const Shape& shape = entry.item.source->shape();
    if (!entry.name.isAdapterPart()) {
        if (shape.size() != bases.shape().size()) return std::nullopt;
        return shape.size() == 1 || shape.back() == bases.shape().back() ? std::optional(shape[0])
                                                                         : std::nullopt;
    }
    if (shape.size() != 2) return std::nullopt;
    if (entry.name.role == LoraName::Role::A && entry.name.isEmbedding) return shape[1];
    if (entry.name.role == LoraName::Role::B && !entry.name.isEmbedding) return shape[0];
    return std::nullopt;
}

/// A base of another width is simply wrong, which is for others to say.
bool adaptersFitWidths(BaseModel& model, const std::vector<LoraItem>& run) {
    return std::ranges::all_of(run, [&](const LoraItem& entry) {
        if (!entry.name.isFactor()) return true;
        const Item* weight = model.find(entry.name.merged);
        const Shape& shape = entry.item.source->shape();
        if (weight == nullptr || weight->origin->quantized || shape.size() != 2) return true;
        const int64_t width = shape[entry.name.role == LoraName::Role::A ? 1 : 0];
        const bool countsTokens = model.spansVocabulary(*weight) && tokensShownBy(entry, *weight->source);
        return countsTokens || std::ranges::count(weight->source->shape(), width) > 0;
    });
}

std::optional<TokenCount> resizedTensorOf(BaseModel& model, const std::vector<LoraItem>& run) {
    for (const LoraItem& entry : run) {
        const Source* bases = model.inBase(entry.name.merged);
        if (bases == nullptr || !model.spansVocabulary(entry.name.merged, bases->shape())) continue;
        const std::optional<int64_t> tokens = tokensShownBy(entry, *bases);
        if (tokens && *tokens != rowsIn(*bases)) return TokenCount{*tokens, rowsIn(*bases), entry.item.name};
    }
    return std::nullopt;
}

/// What else shows that the run had more tokens than the base's embedding has rows.
std::optional<TokenCount> signOfAddedTokens(int64_t rows, const std::vector<LoraItem>& run,
                                            const LoraConfig& config, const TargetModel& target) {
    for (const TrainedTokens& trained : trainedTokensOf(run, config)) {
        const auto last = std::ranges::max_element(trained.indices);
        if (last != trained.indices.end() && *last >= rows)
            return TokenCount{*last + 1, rows, "its trainable_token_indices"};
    }
    const fs::path& baseFolder = target.base->location.folder;
    const std::vector<int64_t> sizes = sizesInConfig(target.config).vocabulary;
    if (target.configFile.parent_path() != baseFolder && !sizes.empty() && std::ranges::min(sizes) > rows)
        return TokenCount{std::ranges::min(sizes), rows, target.configFile.string()};

    // Some published tokenizers have more tokens than their models.
    const int64_t tokens = tokensInTokenizer(config.beside.tokenizerFolders);
    if (tokens <= rows) return std::nullopt;
    const int64_t basesTokens = tokensInTokenizer({baseFolder});
    if (tokens <= basesTokens) return std::nullopt;
    return TokenCount{tokens, rows, "its tokenizer"};
}

[[noreturn]] void throwLostTokens(const TokenCount& count, const std::vector<std::string>& names) {
    throw Error(
        Code::LostTokens,
        "The run added tokens to the base's {}: by {} it had {}. Their rows of {} were saved neither in "
        "the checkpoint nor beside it. Copy the adapter_model.safetensors that the run saved beside the "
        "checkpoint, or supply the model as it was after resizing.",
        count.inBase, count.witness, count.tokens, listNames(names))
        .onTensors(names);
}

/// The embeddings and heads with that many rows which only the base has.
std::vector<Item*> endsLeftToBase(BaseModel& model, int64_t rows) {
    std::vector<Item*> ends;
    for (Item& item : model.items()) {
        if (model.spansVocabulary(item) && !model.isFromRun(item.name) && rowsIn(*item.source) == rows)
            ends.push_back(&item);
    }
    return ends;
}

std::vector<std::string> namesOfEnds(const std::vector<Item*>& ends) {
    std::vector<std::string> names;
    names.reserve(ends.size());
    for (const Item* end : ends) names.push_back(end->name);
    return names;
}

void keepFirstRows(const std::vector<Item*>& ends, int64_t rows) {
    std::map<SourcePtr, SourcePtr> cut;  // so that tied names stay tied
    for (Item* end : ends) {
        if (!cut.contains(end->source)) cut[end->source] = slice(end->source, 0, {0, rows});
        end->source = cut[end->source];
    }
}

void refuseUnseenTokens(BaseModel& model, const std::vector<LoraItem>& run, const LoraConfig& config,
                        const TargetModel& target) {
    int64_t rows = 0;
    for (const Item& item : model.items()) {
        if (model.spansVocabulary(item)) rows = std::max(rows, rowsIn(*item.source));
    }
    const bool showsThoseRows = std::ranges::any_of(run, [&](const LoraItem& entry) {
        const Source* bases = model.inBase(entry.name.merged);
        return bases != nullptr && model.spansVocabulary(entry.name.merged, bases->shape()) &&
               tokensShownBy(entry, *bases) == rows;
    });
    const std::vector<Item*> ends = endsLeftToBase(model, rows);
    if (showsThoseRows || ends.empty()) return;
    if (const auto count = signOfAddedTokens(rows, run, config, target))
        throwLostTokens(*count, namesOfEnds(ends));
}

}  // namespace

void fitVocabulary(BaseModel& model, const std::vector<LoraItem>& run, const LoraConfig& config,
                   const TargetModel& target, Findings& findings) {
    if (!target.base || !adaptersFitWidths(model, run)) return;
    const std::optional<TokenCount> count = resizedTensorOf(model, run);
    if (!count) return refuseUnseenTokens(model, run, config, target);

    const std::vector<Item*> ends = endsLeftToBase(model, count->inBase);
    if (!ends.empty() && count->tokens > count->inBase) throwLostTokens(*count, namesOfEnds(ends));
    Finding finding(Code::Resized,
                    fmt::format("The run has {} tokens, and the base has {}.", count->tokens, count->inBase));
    if (!ends.empty() && tokensInTokenizer(config.beside.tokenizerFolders) > count->tokens) {
        finding.message =
            fmt::format("{} has {} rows, fewer than the tokenizer has tokens. It is kept; make sure "
                        "that config.json fits it.",
                        count->witness, count->tokens);
    } else {
        keepFirstRows(ends, count->tokens);
        finding.severity = Severity::Note;
    }
    findings.push_back(std::move(finding));
}

}  // namespace lens
