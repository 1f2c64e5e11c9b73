#include "core/layouts/config_tie.h"

#include <algorithm>
#include <optional>
#include <string_view>

#include "core/formats/json.h"
#include "core/formats/model_config.h"

namespace lens {
namespace {

const Tensor* findHead(const TensorTable& tensors) {
    for (const Tensor& tensor : tensors) {
        if (isHeadName(tensor.name)) return &tensor;
    }
    return nullptr;
}

/// A model may have several embeddings; the head's has its shape.
const Tensor* findEmbedding(const TensorTable& tensors, const Tensor* head) {
    for (const Tensor& tensor : tensors) {
        if (!isEmbeddingName(tensor.name)) continue;
        if (head == nullptr || head->weights().shape() == tensor.weights().shape()) return &tensor;
    }
    return nullptr;
}

}  // namespace

void addConfigTie(Reading& reading, Checkpoint& checkpoint, const Json& config, const fs::path& file) {
    const std::optional<bool> isTied = declaresTiedHead(config);
    if (!isTied) return;

    const Tensor* head = findHead(checkpoint.tensors);
    const Tensor* embedding = findEmbedding(checkpoint.tensors, head);
    if (embedding == nullptr) return;
    if (head == nullptr) {  // an export drops a tied head
        if (*isTied && !checkpoint.facts.isTrainingState && hasLanguageHead(config)) {
            checkpoint.ties.push_back(
                {.alias = "lm_head.weight", .owner = embedding->name, .inConfig = true});
        }
        return;
    }

    const auto reportConflict = [&](std::string message) {
        reading.report({Code::TieConflict, std::move(message), file, {head->name, embedding->name}});
    };
    const auto known = std::ranges::find_if(checkpoint.ties, [&](const Tie& tie) {
        return tie.alias == head->name || (tie.owner == head->name && tie.alias == embedding->name);
    });
    if (known != checkpoint.ties.end()) {
        known->inConfig = isTied;
        if (*isTied) return;
        reportConflict(fmt::format("{} and {} are one tensor, but {} sets tie_word_embeddings to false: "
                                   "a loaded model would hold two copies.",
                                   head->name, embedding->name, file.string()));
    } else if (*isTied) {
        checkpoint.ties.push_back({.alias = head->name, .owner = embedding->name, .inConfig = true});
        if (!checkpoint.facts.isTrainingState) return;  // safetensors cannot do otherwise
        reportConflict(fmt::format("{} sets tie_word_embeddings, but training kept {} and {} as two tensors.",
                                   file.string(), head->name, embedding->name));
    }
}

}  // namespace lens
