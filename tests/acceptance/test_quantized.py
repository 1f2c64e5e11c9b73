"""Quantized layers are copied bit for bit, and all else is cast. The names and dtypes are each library's own."""

import json

import pytest
import torch
from judge import DTYPES, assert_same_bits, cast, load_export
from program import export
from safetensors.torch import save_file
from torch import bfloat16, float16, float32, int8, int16, int32, int64, uint8
from torch import float8_e4m3fn as fp8

SCHEMES = {
    "fp8-block": {"weight": fp8, "weight_scale_inv": float32, "activation_scale": float32},
    "fp8-experts": {"gate_up_proj": fp8, "gate_up_proj_scale_inv": float32},
    "fbgemm": {"weight": fp8, "weight_scale": float32, "input_scale_ub": float32},
    "mxfp8": {"weight": fp8, "scale": torch.float8_e8m0fnu},
    "compressed-tensors": {"weight_packed": int32, "weight_scale": bfloat16, "weight_shape": int64},
    "nvfp4": {"weight": uint8, "weight_scale": fp8, "weight_scale_2": float32, "input_quantizer._amax": float32},
    "bitsandbytes-int8": {"weight": int8, "SCB": float32, "weight_format": uint8},
    "bitsandbytes-4bit": {"weight": uint8, "weight.absmax": float32, "weight.quant_map": float32},
    "bitsandbytes-in-floats": {"weight": bfloat16, "weight.absmax": uint8, "weight.nested_quant_map": float32},
    "mxfp4": {"down_proj_blocks": uint8, "down_proj_scales": uint8},
    "gptq-awq": {"qweight": int32, "qzeros": int32, "scales": float16, "g_idx": int32},
    "hqq": {"W_q": uint8, "scale": float16, "zero": float16},
    "hqq-in-floats": {"W_q": float16, "scale": float16, "zero": float16, "nbits": int32},
    "short-names": {"w": fp8, "wscale": float32, "w_sf": float32},
    "quanto": {"weight._data": fp8, "weight._scale": float16, "weight._shift": float16, "output_scale": float32},
    "eetq": {"weight": int8, "weight_scales": float16},
    "aqlm": {"codes": int16, "codebooks": float16, "scales": float16},
    "torchao": {"_weight_qdata": fp8, "_weight_scale": float32},
}
KNOWN_ONLY_BY_THE_CONFIG = {
    "integers": {"B": int32, "s": float16},
    "floats": {"weight": float16, "alpha": float32},
    "wide-integers": {"B": int64, "s": float16},
    "scaled-floats": {"packed": float16, "scale": float32, "zero": float32},
    "fp8-alone": {"weight": fp8},
}
QUANTIZATION = {"quant_method": "any", "compute_dtype": "float16", "dtype": "int4"}


def layer_of(parts):
    return {f"model.fc.{name}": (torch.rand(4, 8) * 100).to(dtype) for name, dtype in parts.items()}


def export_beside_plain_tensors(quantized, dtype, folder, out, *options):
    plain = {name: torch.randn(4, 8) for name in ("model.embed.weight", "model.fc.bias", "model.norm.scale")}
    save_file(quantized | plain, folder / "model.safetensors")
    done = export(folder, out, "--dtype", dtype, *options)

    got = load_export(out)
    assert_same_bits(got, quantized | cast(plain, dtype))
    assert "copied as they are" in done.stdout + done.stderr


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_scheme_is_known_without_a_config(scheme, dtype, tmp_path, out):
    cache_scale = {"model.attention.k_scale": torch.rand(())}
    export_beside_plain_tensors(layer_of(SCHEMES[scheme]) | cache_scale, dtype, tmp_path, out)


@pytest.mark.parametrize("scheme", SCHEMES | KNOWN_ONLY_BY_THE_CONFIG)
def test_a_model_folder_keeps_its_quantization_config(scheme, tmp_path, out):
    (tmp_path / "config.json").write_text(json.dumps({"quantization_config": QUANTIZATION}))
    parts = (SCHEMES | KNOWN_ONLY_BY_THE_CONFIG)[scheme]
    export_beside_plain_tensors(layer_of(parts), "bf16", tmp_path, out, "--model-folder")

    assert json.loads((out / "config.json").read_text())["quantization_config"] == QUANTIZATION


def test_fp8_without_any_scale_is_cast(tmp_path, out):
    tensors = layer_of({"weight": fp8, "bias": fp8}) | {"model.norm.scale": torch.randn(8)}
    save_file(tensors, tmp_path / "model.safetensors")
    export(tmp_path, out, "--dtype", "bf16")

    assert_same_bits(load_export(out), cast(tensors, "bf16"))


def test_fp8_with_its_scales_in_another_dict_is_copied(tmp_path, out):
    codes, scale = torch.randn(4, 8).to(fp8), torch.rand(4)
    torch.save({"codes": {"fc": codes}, "scales": {"fc": scale}}, tmp_path / "nested.pt")
    export(tmp_path / "nested.pt", out, "--dtype", "bf16")

    assert_same_bits(load_export(out), {"codes.fc": codes, "scales.fc": scale})
