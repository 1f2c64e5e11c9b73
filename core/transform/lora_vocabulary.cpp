// `resize_token_embeddings` keeps the first rows of the embedding and the head, and draws any new ones at
// random. They stay frozen, and the adapter is trained on them, so they cannot be made up again, unless
// `trainable_token_indices` replaced every one of them. The run shows its number of tokens exactly in any
// tensor that has a row for each; failing that, its config and its tokenizer show that there were more than
// the base has.

#include "core/transform/lora_vocabulary.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <set>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/model_config.h"
#include "core/formats/tokenizer_size.h"
#include "core/transform/lora_sums.h"
#include "core/transform/lora_tokens.h"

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

/// What else shows that the run had more tokens than the base's embedding has rows; the highest such count.
std::optional<TokenCount> signOfAddedTokens(int64_t rows, const std::vector<TrainedTokens>& trained,
                                            const LoraConfig& config, const TargetModel& target) {
    TokenCount most{rows, rows, {}};
    const auto hear = [&most](int64_t tokens, std::string witness) {
        if (tokens > most.tokens) most = {tokens, most.inBase, std::move(witness)};
    };
    const fs::path& baseFolder = target.base->location.folder;
    const std::vector<int64_t> sizes = sizesInConfig(target.config).vocabulary;
    if (target.configFile.parent_path() != baseFolder && !sizes.empty())
        hear(std::ranges::min(sizes), target.configFile.string());

    // Some published tokenizers have more tokens than their models.
    const int64_t tokens = tokensInTokenizer(config.beside.tokenizerFolders);
    if (tokens > rows && tokens > tokensInTokenizer({baseFolder})) hear(tokens, "its tokenizer");

    for (const TrainedTokens& some : trained) {
        const auto last = std::ranges::max_element(some.indices);
        if (last != some.indices.end() && *last >= rows && *last < INT64_MAX)
            hear(*last + 1, "its trainable_token_indices");
    }
    return most.tokens > rows ? std::optional(most) : std::nullopt;
}

[[noreturn]] void throwLostTokens(const TokenCount& count, const std::vector<std::string>& names) {
    throw Error(
        Code::LostTokens,
        "The run added tokens to the base's {}: by {} it had {}. Their rows of {} were saved neither in "
        "the checkpoint nor beside it. Supply the model as it was after resizing, or, if the run saved them "
        "in an adapter_model.safetensors elsewhere, copy that beside the checkpoint.",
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

/// Tied names stay tied.
void resizeEnds(const std::vector<Item*>& ends, int64_t rows) {
    std::map<SourcePtr, SourcePtr> made;
    for (Item* end : ends) {
        if (!made.contains(end->source)) made[end->source] = resized(end->source, 0, rows);
        end->source = made[end->source];
    }
}

/// Throws unless the trained tokens replace all the new rows of each end.
void requireNewRows(const std::vector<Item*>& ends, const TokenCount& count,
                    const std::vector<TrainedTokens>& trained, BaseModel& model) {
    std::set<const Item*> filled;
    for (const TrainedTokens& tokens : trained) {
        const std::set<int64_t> rows(tokens.indices.begin(), tokens.indices.end());
        const auto isNew = [&](int64_t row) { return row >= count.inBase && row < count.tokens; };
        if (std::ranges::count_if(rows, isNew) != count.tokens - count.inBase) continue;
        for (const Item* taker : takersOf(tokens, trained, model)) filled.insert(taker);
    }
    std::vector<std::string> lost;
    for (const Item* end : ends) {
        if (!filled.contains(end)) lost.push_back(end->name);
    }
    if (!lost.empty()) throwLostTokens(count, lost);
}

/// For a run in which no tensor has a row for each token.
std::optional<TokenCount> unseenTokensOf(BaseModel& model, const std::vector<LoraItem>& run,
                                         const LoraConfig& config, const TargetModel& target) {
    int64_t rows = 0;
    for (const Item& item : model.items()) {
        if (model.spansVocabulary(item)) rows = std::max(rows, rowsIn(*item.source));
    }
    const bool showsThoseRows = std::ranges::any_of(run, [&](const LoraItem& entry) {
        const Source* bases = model.inBase(entry.name.merged);
        return bases != nullptr && model.spansVocabulary(entry.name.merged, bases->shape()) &&
               tokensShownBy(entry, *bases) == rows;
    });
    if (showsThoseRows || endsLeftToBase(model, rows).empty()) return std::nullopt;
    return signOfAddedTokens(rows, trainedTokensOf(run, config), config, target);
}

}  // namespace

void fitVocabulary(BaseModel& model, const std::vector<LoraItem>& run, const LoraConfig& config,
                   const TargetModel& target, Findings& findings) {
    if (!target.base || !adaptersFitWidths(model, run)) return;
    std::optional<TokenCount> count = resizedTensorOf(model, run);
    if (!count) count = unseenTokensOf(model, run, config, target);
    if (!count) return;

    const std::vector<Item*> ends = endsLeftToBase(model, count->inBase);
    if (count->tokens > count->inBase) requireNewRows(ends, *count, trainedTokensOf(run, config), model);
    Finding finding(Code::Resized,
                    fmt::format("The run has {} tokens, and the base has {}.", count->tokens, count->inBase));
    const bool wasCut = !ends.empty() && count->tokens < count->inBase;
    if (wasCut && tokensInTokenizer(config.beside.tokenizerFolders) > count->tokens) {
        finding.message =
            fmt::format("{} has {} rows, fewer than the tokenizer has tokens. It is kept; make sure "
                        "that config.json fits it.",
                        count->witness, count->tokens);
    } else {
        resizeEnds(ends, count->tokens);
        for (Item& item : model.items()) {  // transformers gives new tokens a zero there
            if (isLogitsBias(item) && item.source->shape()[1] == count->inBase)
                item.source = resized(item.source, 1, count->tokens);
        }
        finding.severity = Severity::Note;
    }
    findings.push_back(std::move(finding));
}

}  // namespace lens
