#!/usr/bin/env python3
"""Rewrites torch/, numpy/ and lora/: inputs, and the answers that torch, huggingface_hub and PEFT give for them."""

import json
from pathlib import Path

import numpy
import torch
from huggingface_hub import split_torch_state_dict_into_shards
from peft import LoraConfig, get_peft_model, get_peft_model_state_dict
from safetensors.torch import save_file
from transformers import GPT2Config, GPT2LMHeadModel, LlamaConfig, LlamaForCausalLM

HERE = Path(__file__).parent
OUTPUT_DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}


def save(tensors, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    save_file({name: t.detach().contiguous().clone() for name, t in tensors.items()}, path)


def save_casts(tensors, stem):
    for name, dtype in OUTPUT_DTYPES.items():
        casts = {key: t.to(dtype) if t.is_floating_point() else t for key, t in tensors.items()}
        save(casts, HERE / f"torch/{stem}-as-{name}.safetensors")


def write_views():
    base = torch.randn(6, 8)
    flat = {
        "a.transposed": base.t(),
        "a.7.0": base[1:5:2, 3:],
        "a.7.1": base[2].expand(3, 8),
        "scalar": base[3, 3],
        "permuted": torch.nn.Parameter(torch.randn(2, 3, 4).permute(2, 0, 1)),
        "empty": torch.zeros(0, 3),
    }
    nested = {"a": {"transposed": flat["a.transposed"], 7: [flat["a.7.0"], flat["a.7.1"]]}, "epoch": 3}
    nested |= {name: t for name, t in flat.items() if "." not in name}
    save_casts(flat, "views")
    torch.save(nested, HERE / "torch/views.pt")
    torch.save(nested, HERE / "torch/views-protocol4.pt", pickle_protocol=4)
    torch.save(nested, HERE / "torch/views-legacy.pt", _use_new_zipfile_serialization=False)
    torch.save({"dense": base, "thin": base.to_sparse()}, HERE / "torch/sparse.pt")


def write_dtypes():
    codes = torch.arange(256, dtype=torch.uint8)
    eight_bits = ["e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz", "e8m0fnu"]
    tensors = {name: codes.clone().view(getattr(torch, f"float8_{name}")) for name in eight_bits}
    wide = torch.randn(64, dtype=torch.float64) * torch.logspace(-10, 6, 64, dtype=torch.float64)
    tensors |= {name: wide.to(getattr(torch, name)) for name in ["float64", "float32", "float16", "bfloat16"]}
    exact = ["int64", "int32", "int16", "int8", "uint64", "uint32", "uint16", "uint8"]
    tensors |= {name: codes.clone().view(getattr(torch, name)) for name in exact}
    tensors |= {"bool": wide > 0, "complex64": torch.randn(5, dtype=torch.complex64)}
    save_casts(tensors, "dtypes")
    save(tensors, HERE / "torch/dtypes.safetensors")
    torch.save(tensors, HERE / "torch/dtypes.pt")


def write_statistics():
    tensors = {
        "several chunks": (torch.randn(150, 1001) * 0.02).bfloat16(),
        "far from zero": torch.randn(999) + 1e6,
        "double": torch.randn(99, dtype=torch.float64),
        "damaged": torch.tensor([1.5, 0, -0.0, torch.nan, torch.inf, -torch.inf, -7e4]),
        "all NaN": torch.full((4,), torch.nan),
        "constant": torch.full((9,), 0.1),
        "integer": torch.randint(-(2**40), 2**40, (50,)),
        "bool": torch.rand(50) > 0.5,
        "empty": torch.zeros(0),
    }
    answers = {}
    for name, tensor in tensors.items():
        values = tensor.double()
        finite = values[values.isfinite()]
        answer = {"zeros": (values == 0).sum(), "nans": values.isnan().sum(), "infinities": values.isinf().sum()}
        if finite.numel():
            answer |= {"min": finite.min(), "max": finite.max(), "mean": finite.mean()}
            answer |= {"deviation": finite.std(unbiased=False), "norm": finite.norm()}
        answers[name] = {key: value.item() for key, value in answer.items()}
    save(tensors, HERE / "torch/statistics.safetensors")
    (HERE / "torch/statistics.json").write_text(json.dumps(answers, indent=1) + "\n")


def write_sharding():
    elements = {f"t{i}": count for i, count in enumerate([10, 20, 90, 20, 1, 50, 25, 26, 51, 3])}
    split = split_torch_state_dict_into_shards(
        {n: torch.zeros(c).half() for n, c in elements.items()}, max_shard_size=100
    )
    index = {"metadata": split.metadata, "weight_map": split.tensor_to_filename}
    (HERE / "torch/sharding.json").write_text(
        json.dumps({"elements": elements, "limit": 100, "index": index}, indent=1) + "\n"
    )


def llama():
    sizes = {"hidden_size": 8, "intermediate_size": 12, "num_hidden_layers": 2, "num_attention_heads": 2}
    return LlamaForCausalLM(LlamaConfig(vocab_size=11, attention_bias=True, tie_word_embeddings=False, **sizes))


def write_numpy():
    values = numpy.arange(6).reshape(2, 3) - 1.5
    (HERE / "numpy").mkdir(exist_ok=True)
    numpy.save(HERE / "numpy/half.npy", values.astype(numpy.float16))
    numpy.save(HERE / "numpy/float.npy", values.astype(numpy.float32))


def gpt2():
    return GPT2LMHeadModel(GPT2Config(vocab_size=11, n_positions=4, n_embd=8, n_layer=1, n_head=2))


def write_lora(name, base, **settings):
    settings = {"r": 3, "lora_alpha": 5, "target_modules": ["q_proj", "up_proj"]} | settings
    model = get_peft_model(base, LoraConfig(**settings))
    for parameter in model.parameters():
        if parameter.requires_grad:
            parameter.data.normal_(0, 0.1)
    folder = HERE / "lora" / name
    save(get_peft_model_state_dict(model, save_embedding_layers=False), folder / "truth-adapter.safetensors")
    torch.save(model.state_dict(), folder / "live.bin")
    model.peft_config["default"].save_pretrained(folder)
    save(model.merge_and_unload().state_dict(), folder / "truth-merged.safetensors")


if __name__ == "__main__":
    torch.manual_seed(0)
    write_views()
    write_dtypes()
    write_statistics()
    write_sharding()
    write_numpy()
    write_lora("rslora", llama(), use_rslora=True)
    write_lora("patterns", llama(), rank_pattern={"up_proj": 2}, alpha_pattern={r"layers\.1\..*q_proj": 11})
    write_lora("embeddings", llama(), target_modules=["embed_tokens", "lm_head"])
    write_lora("modules-to-save", llama(), modules_to_save=["lm_head", "norm"])
    write_lora("biases", llama(), bias="all")
    write_lora("fan-in-fan-out", gpt2(), target_modules=["c_attn", "c_proj"], fan_in_fan_out=True)
    write_lora("dora", llama(), use_dora=True)
