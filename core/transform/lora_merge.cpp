// LoRA leaves a weight W frozen and trains two thin matrices beside it. Merging gives W + scale * (B @ A):
//
//     W, 4096 x 4096   +   (alpha / r) *   B, 4096 x r   @   A, r x 4096
//
// Rows i to j of the sum need only those rows of W and of B, and all of the small A. So the merged weight is
// a recipe like any other, which is computed piece by piece as it is written. Embeddings and GPT-2's Conv1D
// store W as inputs x outputs; for them the product is transposed, and A and B change roles.

#include <fmt/format.h>

#include <array>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/model/nodes.h"
#include "core/model/value_reader.h"
#include "core/transform/lora.h"
#include "core/transform/lora_base.h"

namespace lens {
namespace {

[[noreturn]] void throwUnmergeable(std::string_view what) {
    throw Error(Code::CannotMerge, "{} cannot be merged here. Merge it in PEFT.", what);
}

void refuseUnmergeable(const std::vector<LoraItem>& parsed, const LoraConfig& config, bool hasBase) {
    for (const auto& [item, name] : parsed) {
        if (name.role == LoraName::Role::Magnitude) throwUnmergeable("A DoRA adapter (" + item->name + ")");
        if (name.role == LoraName::Role::Other) throwUnmergeable("A LoRA variant with " + item->name);
    }
    if (config.isSet("use_dora")) throwUnmergeable("A DoRA adapter");
    if (config.isSet("use_qalora")) throwUnmergeable("A QALoRA adapter");
    for (const std::string_view key :
         {"layer_replication", "target_parameters", "alora_invocation_tokens", "arrow_config"}) {
        if (!member(config.json(), key).empty()) throwUnmergeable(fmt::format("An adapter with {}", key));
    }
    const Json& init = member(config.json(), "init_lora_weights");
    const std::string method = init.is_string() ? init.get<std::string>() : "";
    const Patterns changesTheBase({"pissa", "olora", "corda", "loftq", "lora_ga"});
    if (hasBase && changesTheBase.matches(lowerCase(method))) {
        throwUnmergeable(fmt::format(
            "An adapter that changed its base when it was initialised ({}), and is given another,", method));
    }
}

/// `weight + scale * (B @ A)`, or with that product transposed.
struct MergedWeight {
    SourcePtr weight;
    LoraFactors factors;
    bool isTransposed = false;
    float scale = 1;
    const Arithmetic* arithmetic = nullptr;

    void operator()(Range range, std::byte* out) const {
        thread_local std::array<ValueReader, 3> readers;
        thread_local std::vector<float> sum;

        const int64_t width = weight->shape()[1];
        const int64_t firstRow = range.first / width;
        const Range rows{firstRow, (range.end() - 1) / width - firstRow + 1};
        const SourcePtr left = isTransposed ? slice(factors.a, 1, rows) : slice(factors.b, 0, rows);
        const SourcePtr& right = isTransposed ? factors.b : factors.a;

        const auto frozen = readers[0].values<float>(*weight, {rows.first * width, rows.count * width});
        sum.assign(frozen.begin(), frozen.end());
        arithmetic->addProduct(sum, matrixOf(*left, readers[1]), matrixOf(*right, readers[2]), scale);
        std::copy_n(sum.begin() + range.first % width, range.count, reinterpret_cast<float*>(out));
    }

    MatrixView matrixOf(const Source& source, ValueReader& reader) const {
        const Shape& shape = source.shape();
        const MatrixView view{reader.values<float>(source, source.whole()).data(), shape[0], shape[1],
                              shape[1]};
        return isTransposed ? view.transposed() : view;
    }
};

/// PEFT corrects a wrong fan_in_fan_out for each layer, so the flag decides only where the shapes cannot.
bool isProductTransposed(const Shape& weight, const LoraFactors& factors, const LoraConfig& config) {
    const int64_t inputs = factors.a->shape()[1];
    const int64_t outputs = factors.b->shape()[0];
    if (factors.isEmbedding) return true;
    if (inputs == outputs) return config.isSet("fan_in_fan_out");
    return weight == Shape{inputs, outputs};
}

SourcePtr mergeModule(const std::string& module, const Item& weight, const LoraFactors& factors,
                      const LoraConfig& config, const Arithmetic& arithmetic) {
    const Shape& a = factors.a->shape();
    const Shape& b = factors.b->shape();
    if (a.size() != 2 || b.size() != 2 || a[0] != b[1]) {
        throwUnmergeable(fmt::format("The adapter of {} is not a pair of matrices ({} and {}), and so",
                                     module, formatShape(a), formatShape(b)));
    }
    const Shape& shape = weight.source->shape();
    const bool isTransposed = isProductTransposed(shape, factors, config);
    const Shape product = isTransposed ? Shape{a[1], b[0]} : Shape{b[0], a[1]};
    if (shape != product) {
        throw Error(Code::WrongBase,
                    "The adapter of {} has the shape {}, but the base's weight has {}. Supply the base that "
                    "it was trained on.",
                    module, formatShape(product), formatShape(shape));
    }
    return computed(DType::F32, shape, {weight.source, factors.a, factors.b},
                    MergedWeight{weight.source, factors, isTransposed, config.scaleOf(module), &arithmetic});
}

}  // namespace

Transform mergeAdapter(const LoraConfig& config, const TargetModel& target, const ArithmeticChoice& choice) {
    const auto apply = [config, target, choice](const StateDict& live, Findings& findings) {
        const std::vector<LoraItem> parsed = parseLoraNames(live);
        refuseUnmergeable(parsed, config, target.base != nullptr);
        BaseModel model = BaseModel::assemble(target, parsed, findings);
        for (const auto& [module, factors] : factorsByModule(parsed, config)) {
            Item& weight = model.weightOf(module);
            weight.source = mergeModule(module, weight, factors, config, choice.arithmetic);
            weight.addends = factors.origins;
        }
        if (!choice.whyNotLibtorch.empty()) {
            findings.emplace_back(
                Code::PlainArithmetic,
                fmt::format("The merge is computed with plain loops, whose last bit of fp32 may differ "
                            "from libtorch's. libtorch is not used because {}.",
                            choice.whyNotLibtorch));
        }
        return model.takeItems();
    };
    return {
        fmt::format("merge with {} the adapter of {}", choice.arithmetic.name(), formatJson(config.json())),
        apply};
}

}  // namespace lens
