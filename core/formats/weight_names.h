#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

namespace lens {

constexpr std::string_view kIndexSuffix = ".index.json";

/// The files through which a folder is loaded, in the order that transformers, PEFT and diffusers try them.
constexpr std::array<std::string_view, 10> kEntryFiles{
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
    "adapter_model.safetensors",
    "adapter_model.bin",
    "diffusion_pytorch_model.safetensors.index.json",
    "diffusion_pytorch_model.safetensors",
    "diffusion_pytorch_model.bin.index.json",
    "diffusion_pytorch_model.bin",
};

bool isEntryFile(std::string_view name);

constexpr std::string_view kDiffusersStem = "diffusion_pytorch_model";

/// Whether diffusers may load a file of that name as a model's weights or their index, of any variant.
bool isDiffusersWeightsName(std::string_view name);

/// Of transformers' weights or their index in a variant, such as model.fp16.safetensors.
bool isVariantName(std::string_view name);

/// What the Trainer and accelerate save beside a model, in torch's format.
bool isTrainingStateName(std::string_view name);

bool hasWeightsExtension(std::string_view name);

/// Also that of a variant, such as model.safetensors.index.fp16.json.
bool isIndexName(std::string_view name);

/// "model.safetensors", 2, 3 gives "model-00002-of-00003.safetensors".
std::string shardName(std::string_view wholeName, size_t number, size_t count);

/// The reverse; nothing if it is no shard's name.
std::optional<std::string> wholeNameOfShard(std::string_view name);

/// The index through which transformers would load a file of that name, if it is a shard's.
std::optional<std::string> indexOfShard(std::string_view name);

}  // namespace lens
