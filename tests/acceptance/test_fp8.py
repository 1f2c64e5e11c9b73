"""Codes and scales against torch, and block-wise folders in transformers 5. older/ loads those per channel."""

import json
import os
import shutil

import pytest
import torch
from fp8 import SCALES, SETTINGS, assert_loads, assert_quantizes, auto_class, save_as_trained, small_model
from judge import assert_same_bits, load_export
from models import load_model
from peft import LoraConfig, get_peft_model
from program import export, run
from transformers.quantizers.quantizer_finegrained_fp8 import FineGrainedFP8HfQuantizer

both_kinds = pytest.mark.parametrize("dtype", SCALES)


def export_fp8(source, out, dtype, *options, status=0):
    return export(source, out, "--model-folder", "--dtype", dtype, *options, status=status)


@both_kinds
@pytest.mark.parametrize("kind", SETTINGS)
def test_the_projections_are_quantized_as_torch_does_it(kind, dtype, tmp_path, out):
    model = small_model(kind)
    source = save_as_trained(model, tmp_path / "run")
    export(source, tmp_path / "published", "--model-folder")
    export_fp8(source, out, dtype, "--max-shard-size", "100KB")
    assert_quantizes(out, load_export(tmp_path / "published"), dtype)
    run("check", out)
    if dtype == "fp8-block":
        assert_loads(out, kind, dtype)


@both_kinds
@pytest.mark.parametrize("saved_as", [torch.float32, torch.bfloat16, torch.float16], ids=str)
def test_wide_matrices_with_zeros_and_outliers(saved_as, dtype, tmp_path, out):
    model = small_model(intermediate_size=37 * 128)
    weight = model.model.layers[0].mlp.down_proj.weight.data
    weight[:128, :128] = weight[200] = 0
    weight[130, 4000] = -3e4
    weight[131] *= 1e-4
    model.to(saved_as)
    export_fp8(save_as_trained(model, tmp_path / "run"), out, dtype, "--threads", 5)
    assert_quantizes(out, model.state_dict(), dtype)


@both_kinds
def test_a_merge_is_quantized_from_its_fp32_sums(dtype, tmp_path, out):
    model = small_model()
    model.save_pretrained(tmp_path / "base")
    adapted = get_peft_model(model, LoraConfig(r=2, lora_alpha=4, target_modules=["q_proj", "up_proj", "lm_head"]))
    for factor in (parameter for parameter in adapted.parameters() if parameter.requires_grad):
        factor.data = torch.randint(-8, 8, factor.shape) / 64  # whose products are exact in any order
    adapted.save_pretrained(tmp_path / "adapter", save_embedding_layers=False)
    export_fp8(tmp_path / "adapter", out, dtype, "--lora", "merge", "--base", tmp_path / "base")
    assert_quantizes(out, adapted.merge_and_unload().state_dict(), dtype)


@both_kinds
def test_a_mean_is_quantized_from_fp32(dtype, tmp_path, out):
    steps = [small_model(), small_model()]
    for number, model in enumerate(steps):
        for module in (model.model.embed_tokens, model.lm_head):
            module.bfloat16().float()  # torch rounds their mean twice, which then does no harm
        model.save_pretrained(tmp_path / f"run/checkpoint-{number + 1}")
    for file in tmp_path.glob("run/**/*"):
        os.utime(file, (1e9, 1e9))  # or the last step would seem to be in progress
    export_fp8(tmp_path / "run", out, dtype, "--steps", "all", "--average")
    first, second = (model.state_dict() for model in steps)
    assert_quantizes(out, {name: ((first[name].double() + second[name]) / 2).float() for name in first}, dtype)


@pytest.mark.parametrize("kind", ["llama", "qwen2_moe", "llava"])
def test_on_a_gpu_each_layer_would_be_built_for_what_was_written(kind, tmp_path, out, monkeypatch):
    """A CPU expands the weights, and so never looks at the list of the layers that were left out."""
    small_model(kind).save_pretrained(tmp_path / "saved")
    export_fp8(tmp_path / "saved", out, "fp8-block")
    monkeypatch.setattr(FineGrainedFP8HfQuantizer, "validate_environment", lambda *_, **__: None)
    model, report = auto_class(kind).from_pretrained(out, output_loading_info=True)
    assert not any(report.values()), report
    assert model.get_decoder().layers[0].self_attn.q_proj.weight.dtype == torch.float8_e4m3fn


def test_shared_experts_of_no_width_stay_as_they_are(tmp_path, out):
    source = save_as_trained(small_model("qwen2_moe", shared_expert_intermediate_size=0), tmp_path / "run")
    export_fp8(source, out, "fp8-block")
    assert load_model(out).model.layers[0].mlp.shared_expert.up_proj.weight.shape == (0, 256)


def test_the_config_names_each_linear_layer_that_is_left_out(tmp_path, out):
    export_fp8(save_as_trained(small_model("qwen2_moe", tie_word_embeddings=True), tmp_path / "run"), out, "fp8-block")
    config = json.loads((out / "config.json").read_text())
    left_out = ["lm_head", "model.layers.0.mlp.gate", "model.layers.0.mlp.shared_expert_gate"]
    assert config["dtype"] == "bfloat16"
    assert config["quantization_config"]["modules_to_not_convert"] == left_out
    assert config["quantization_config"]["ignored_layers"] == left_out


def test_the_cast_equals_torchs(tmp_path, out):
    """Around each point where rounding turns; with SHARDLENS_EXHAUSTIVE=1, on all from -448 to 448."""
    last = int(torch.tensor(448.0).view(torch.int32))
    if os.environ.get("SHARDLENS_EXHAUSTIVE"):
        batches = (torch.arange(first, min(first + 2**25, last + 1)) for first in range(0, last + 1, 2**25))
    else:
        batches = [(torch.arange(0, last + 1, 2**16)[:, None] + torch.arange(-1, 2)).flatten().clamp(0, last)]
    for bits in batches:
        values = bits.int().view(torch.float32)
        values = torch.cat([values, -values])
        rows = torch.nn.functional.pad(values, (0, -len(values) % 255)).view(-1, 255)
        weight = torch.nn.functional.pad(rows, (0, 1), value=448)  # so that each scale is 1
        name = "model.layers.0.mlp.up_proj.weight"
        small_model().config.save_pretrained(tmp_path / "run")
        torch.save({name: weight}, tmp_path / "run/pytorch_model.bin")
        export_fp8(tmp_path / "run", out, "fp8", "--include", name)
        written = load_export(out)
        assert bool((written[name + "_scale"] == 1).all())
        assert torch.equal(written[name].view(torch.uint8), weight.to(torch.float8_e4m3fn).view(torch.uint8))
        shutil.rmtree(out)


@both_kinds
def test_its_own_output_is_not_quantized_again(dtype, tmp_path, out):
    export_fp8(save_as_trained(small_model(), tmp_path / "run"), tmp_path / "once", dtype)
    assert "is quantized already" in export_fp8(tmp_path / "once", out, "fp8", status=1).stderr
    assert not out.exists()


@both_kinds
def test_plain_weights_do_not_take_the_quantization_of_an_fp8_base(dtype, tmp_path, out):
    model = small_model()
    export_fp8(save_as_trained(model, tmp_path / "run"), tmp_path / "base", dtype)
    (tmp_path / "run/config.json").unlink()
    export(tmp_path / "run", out, "--model-folder", "--base", tmp_path / "base")
    assert "quantization_config" not in json.loads((out / "config.json").read_text())
    assert_same_bits(load_model(out).state_dict(), model.state_dict())
