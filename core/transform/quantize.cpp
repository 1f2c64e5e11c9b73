#include "core/transform/quantize.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/model_config.h"
#include "core/layouts/quantized.h"
#include "core/model/fp8_weights.h"

namespace lens {
namespace {

using MatrixRole = Architecture::MatrixRole;

[[noreturn]] void refuseQuantizedSource(const Item& item) {
    throw Error(
        Code::CannotQuantize,
        "{} is quantized already ({}), and fp8 is made only from plain weights. Use the model that it "
        "was made from, or export it as bf16, which copies its codes as they are.",
        item.origin->name, nameOf(item.origin->weights().dtype()))
        .onTensors({item.origin->name});
}

[[noreturn]] void refuseUnknownMatrix(const Architecture& architecture, const Item& item) {
    throw Error(Code::CannotQuantize,
                "{} ({}) is no weight that Shardlens knows in a layer of {}, so it cannot tell what a server "
                "expects there. Export as bf16, and let the server quantize the model.",
                item.name, formatShape(item.source->shape()), architecture.name)
        .onTensors({item.name});
}

/// A layer that only predicts further tokens has an embedding and a head of its own, which stay as they are.
bool isPastTheLastLayer(const TargetModel& model, const Item& item) {
    const auto layer = model.architecture->layerOf(model.architecture->spelling.live(item.name).name);
    return layer && isForOtherReaders(*layer, model.config);
}

std::function<void()> refusalOfNonFinite(const Item& item) {
    return [name = item.name, savedName = item.origin->name] {
        throw Error(
            Code::NonFinite,
            "{} holds NaN or Inf, for which fp8 has no scale. Check the checkpoint, and use an earlier "
            "step.",
            name)
            .onTensors({savedName});
    };
}

Finding noteOnFp8(int64_t quantized, int64_t others) {
    return {
        Code::Rounded,
        fmt::format("In this export {} become fp8, and {} do not. It is for serving, and cannot be undone: "
                    "before you delete the checkpoint, export it in bf16 or fp32 as well.",
                    plural(quantized, "linear layer"), plural(others, "other tensor"))};
}

/// Readers quantize every linear layer that is not listed. Servers look for the published names, and
/// transformers for those that its release has in memory.
std::vector<std::string> layersLeftOut(const Architecture& architecture, const StateDict& items) {
    constexpr std::string_view kWeight = ".weight";
    std::vector<std::string> layers;
    std::set<std::string> listed;
    const auto add = [&](const std::string& published) {
        std::vector<std::string> spellings{published};
        for (const Renaming& rule : architecture.spelling.rules)
            spellings.push_back(Spelling{{rule}}.live(published).name);
        for (const std::string& name : spellings) {
            if (name.ends_with(kWeight) && listed.insert(name).second)
                layers.push_back(name.substr(0, name.size() - kWeight.size()));
        }
    };
    add(architecture.spelling.firstPublished(architecture.head));  // tied or not
    const std::string embedding = architecture.spelling.firstPublished(architecture.embedding);
    for (const Item& item : items) {
        if (item.source->shape().size() == 2 && item.name != embedding && !becomesFp8(architecture, item))
            add(item.name);
    }
    return layers;
}

}  // namespace

void requireKnownLayers(const TargetModel& model) {
    if (model.architecture && !model.architecture->quantizedStack.empty()) return;
    std::string name = model.architecture ? model.architecture->name : classNamedIn(model.config);
    if (name.empty()) name = fmt::format("the model_type '{}'", typeIn(model.config));
    if (const std::string inner = typeIn(member(model.config, "text_config")); !inner.empty())
        name += fmt::format(" with the language model '{}'", inner);
    throw Error(
        Code::CannotQuantize,
        "Shardlens does not know which layers of {} a server expects in fp8. It knows language models "
        "whose layers have only Llama's kinds of projections. Export as bf16, and let the server quantize "
        "the model.",
        name)
        .inFile(model.configFile);
}

void requireWholeBlocks(const std::string& name, const Shape& shape) {
    if (shape[shape.size() - 2] % kFp8BlockSize == 0 && shape.back() % kFp8BlockSize == 0) return;
    throw Error(
        Code::CannotQuantize,
        "{} is {}, but fp8-block needs both sizes to be multiples of {}: loaders misread a short block, "
        "some with no warning. Choose fp8, whose scales are per channel.",
        name, formatShape(shape), kFp8BlockSize)
        .onTensors({name});
}

void requireQuantizable(const TargetModel& model, const std::vector<const Item*>& items, Scaling scaling) {
    const auto codes =
        std::ranges::find_if(items, [](const Item* item) { return holdsCodes(*item->origin); });
    if (codes != items.end()) refuseQuantizedSource(**codes);
    for (const Item* item : items) {
        if (item->origin->quantized) refuseQuantizedSource(*item);
    }
    requireKnownLayers(model);
    const Architecture& architecture = *model.architecture;
    bool hasProjections = false;
    for (const Item* item : items) {
        const Shape& shape = item->source->shape();
        if (shape.size() < 2 || item->source->count() == 0) continue;
        const MatrixRole role = architecture.roleOfMatrix(item->name);
        if (role == MatrixRole::Kept || (role == MatrixRole::Unknown && isPastTheLastLayer(model, *item)))
            continue;
        if (!becomesFp8(architecture, *item)) refuseUnknownMatrix(architecture, *item);
        if (!isWideFloat(item->origin->weights().dtype())) refuseQuantizedSource(*item);
        if (scaling == Scaling::PerBlock) requireWholeBlocks(item->name, shape);
        hasProjections = true;
    }
    if (hasProjections) return;
    throw Error(Code::CannotQuantize,
                "The export has none of the linear layers under {} that fp8 is for. Export it as bf16.",
                architecture.quantizedStack);
}

bool becomesFp8(const Architecture& architecture, const Item& item) {
    return item.source->shape().size() == 2 && item.source->count() > 0 && item.name.ends_with(".weight") &&
           architecture.roleOfMatrix(item.name) == MatrixRole::Projection;
}

Transform keepProjectionsPrecise(const ArchitecturePtr& architecture) {
    const auto apply = [architecture](StateDict items, Findings& /*findings*/) {
        for (Item& item : items) {
            if (becomesFp8(*architecture, item)) item.cast = DType::F32;
        }
        return items;
    };
    return {"keep the projections in fp32", apply};
}

Transform quantizeToFp8(const ArchitecturePtr& architecture, Scaling scaling) {
    const auto apply = [architecture, scaling](StateDict items, Findings& findings) {
        Fp8Quantizer quantizer(scaling);
        StateDict result;
        for (Item& item : items) {
            result.push_back(std::move(item));
            Item& codes = result.back();
            if (!becomesFp8(*architecture, codes)) continue;
            const Fp8Weight weight = quantizer.quantize(codes.source, refusalOfNonFinite(codes));
            codes.source = weight.codes;
            codes.cast.reset();
            Item scales = codes;
            // Readers multiply by either, whatever "inv" suggests.
            scales.name += scaling == Scaling::PerChannel ? "_scale" : "_scale_inv";
            scales.source = weight.scales;
            scales.isScales = true;
            result.push_back(std::move(scales));
        }
        const int64_t quantized = std::ssize(result) - std::ssize(items);
        findings.push_back(noteOnFp8(quantized, std::ssize(items) - quantized));
        return result;
    };
    return {fmt::format("quantize to {}", nameOf(Precision{DType::BF16, scaling})), apply};
}

Json quantizationConfigFor(const Architecture& architecture, const StateDict& items, Scaling scaling) {
    const Json leftOut = layersLeftOut(architecture, items);
    if (scaling == Scaling::PerBlock) {
        return {{"quant_method", "fp8"},
                {"fmt", "e4m3"},
                {"activation_scheme", "dynamic"},
                {"weight_block_size", {kFp8BlockSize, kFp8BlockSize}},
                {"modules_to_not_convert", leftOut},
                {"ignored_layers", leftOut}};  // the only one that older vLLM reads
    }
    const auto scheme = [](const char* strategy, bool isDynamic) {
        return Json{{"num_bits", 8},
                    {"type", "float"},
                    {"symmetric", true},
                    {"strategy", strategy},
                    {"dynamic", isDynamic}};
    };
    const Json group{{"targets", Json::array({"Linear"})},
                     {"weights", scheme("channel", /*isDynamic=*/false)},
                     {"input_activations", scheme("token", /*isDynamic=*/true)}};
    return {{"quant_method", "compressed-tensors"},
            {"format", "float-quantized"},
            {"quantization_status", "compressed"},
            {"ignore", leftOut},
            {"config_groups", {{"group_0", group}}}};
}

}  // namespace lens
