"""Small models to quantize, and what torch makes of their weights."""

import json
import re

import torch
import transformers
from judge import assert_same_bits, load_export

SIZES = {
    "hidden_size": 256,
    "intermediate_size": 384,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "vocab_size": 64,
    "pad_token_id": 0,
}
EXPERTS = {"num_experts": 2, "num_experts_per_tok": 2, "moe_intermediate_size": 128}
VISION = {"model_type": "clip_vision_model", **SIZES, "image_size": 4, "patch_size": 2}
SETTINGS = {
    "llama": {**SIZES, "attention_bias": True},
    "phi3": {**SIZES, "tie_word_embeddings": True},
    "mixtral": {**SIZES, "num_local_experts": 2},
    "qwen2_moe": {**SIZES, **EXPERTS, "shared_expert_intermediate_size": 128},
    "llava": {"text_config": {"model_type": "llama", **SIZES}, "vision_config": VISION},
}
SCALES = {"fp8": "_scale", "fp8-block": "_scale_inv"}


def auto_class(kind):
    return transformers.AutoModelForImageTextToText if kind == "llava" else transformers.AutoModelForCausalLM


def small_model(kind="llama", **changes):
    return auto_class(kind).from_config(transformers.AutoConfig.for_model(kind, **{**SETTINGS[kind], **changes}))


def save_as_trained(model, folder):
    model.config.architectures = [type(model).__name__]
    model.config.save_pretrained(folder)
    torch.save(model.state_dict(), folder / "pytorch_model.bin")
    return folder


def is_projection(name):
    return bool(re.search(r"(_proj|\.w[123])\.weight$", name)) and "vision_tower" not in name


def spread(scales, weight):
    rows, columns = (size // tiles for size, tiles in zip(weight.shape, scales.shape, strict=True))
    return scales.float().repeat_interleave(rows, 0).repeat_interleave(columns, 1)


def quantized(weights, dtype):
    tensors = {}
    for name, weight in weights.items():
        if not is_projection(name):
            tensors[name] = weight.bfloat16()
            continue
        rows, columns = (1, weight.shape[1]) if dtype == "fp8" else (128, 128)
        largest = weight.float().abs().view(-1, rows, weight.shape[1] // columns, columns).amax((1, 3))
        scales = torch.where(largest > 0, largest / 448, 1).to(torch.bfloat16 if dtype == "fp8" else torch.float32)
        tensors[name] = (weight.float() / spread(scales, weight)).clamp(-448, 448).to(torch.float8_e4m3fn)
        tensors[name + SCALES[dtype]] = scales
    return tensors


def assert_quantizes(out, weights, dtype):
    assert_same_bits(load_export(out), quantized(weights, dtype))


def assert_loads(out, kind, dtype, **how):
    """A reader must end up with the same model as from a plain folder that has each code times its scale."""
    tensors = load_export(out)
    for name in filter(is_projection, list(tensors)):
        tensors[name] = (tensors[name].float() * spread(tensors.pop(name + SCALES[dtype]), tensors[name])).bfloat16()
    config = json.loads((out / "config.json").read_text())
    del config["quantization_config"]
    (plain := out.with_name("plain")).mkdir()
    (plain / "config.json").write_text(json.dumps(config))
    torch.save(tensors, plain / "pytorch_model.bin")
    wanted = auto_class(kind).from_pretrained(plain, dtype=torch.bfloat16).state_dict()

    model, report = auto_class(kind).from_pretrained(out, dtype=torch.bfloat16, output_loading_info=True, **how)
    assert not report["missing_keys"] and not report["mismatched_keys"], report
    loaded = model.state_dict()
    assert_same_bits({name: loaded[name].bfloat16() for name in wanted}, wanted)
