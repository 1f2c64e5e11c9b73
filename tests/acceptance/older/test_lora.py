"""LoRA runs of diffusers and of transformers 4."""

import copy

import diffusers
import pytest
import torch
from lora_runs import LLAMA, SIZES, TOKENS, Run, disturb
from peft import LoraConfig
from program import export
from transformers import AutoModelForImageTextToText

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:peft")


def pipeline_around(unet):
    parts = dict.fromkeys(["vae", "text_encoder", "tokenizer", "safety_checker", "feature_extractor"])
    scheduler = diffusers.DDIMScheduler(steps_offset=1, clip_sample=False)
    return diffusers.StableDiffusionPipeline(unet=unet, scheduler=scheduler, requires_safety_checker=False, **parts)


@torch.no_grad()
def denoised(unet):
    return unet.eval()(torch.linspace(-1, 1, 64).view(1, 4, 4, 4), 3, torch.linspace(0, 1, 16).view(1, 2, 8)).sample


@pytest.mark.parametrize("prefix", ["", "unet."])
@pytest.mark.parametrize("lora", [{"lora_alpha": 2}, {"lora_alpha": 6, "rank_pattern": {"to_v": 3}}], ids=str)
def test_a_pipeline_computes_what_was_trained(lora, prefix, tmp_path, out):
    blocks = {"down_block_types": ["CrossAttnDownBlock2D"], "up_block_types": ["CrossAttnUpBlock2D"]}
    sizes = {"block_out_channels": [8], "cross_attention_dim": 8, "attention_head_dim": 2, "norm_num_groups": 2}
    base = diffusers.UNet2DConditionModel(**blocks, **sizes, layers_per_block=1)
    base.save_pretrained(tmp_path / "unet")
    unet = copy.deepcopy(base).requires_grad_(False)
    unet.add_adapter(LoraConfig(r=2, target_modules=["to_q", "to_v", "to_out.0", "conv1"], **lora))
    disturb(parameter for parameter in unet.parameters() if parameter.requires_grad)
    (tmp_path / "run").mkdir()
    weights = unet.state_dict(prefix=prefix)
    if prefix:
        weights |= {f"text_encoder.q.lora_{part}.default.weight": torch.ones(2, 2) for part in "AB"}
    torch.save(weights, run := tmp_path / "run/live.bin")
    options = ["--lora-alpha", lora["lora_alpha"], "--base", tmp_path / "unet"]

    done = export(run, out, "--lora", "adapter", *options)
    exec(done.stdout.partition("Load it with:\n")[2].strip(), {"pipeline": pipeline_around(base)})
    torch.testing.assert_close(denoised(base), denoised(unet))
    assert ("also holds text_encoder" in done.stderr) == bool(prefix)

    export(run, tmp_path / "merged", "--lora", "merge", "--model-folder", *options)
    merged = type(base).from_pretrained(tmp_path / "merged")
    torch.testing.assert_close(denoised(merged), denoised(unet), rtol=1e-4, atol=1e-4)


def test_an_adapter_that_touches_little_is_not_taken_for_an_inner_model(tmp_path, out):
    vision = {"model_type": "clip_vision_model", **SIZES, "image_size": 4, "patch_size": 2}
    llava = {"model_type": "llava", "text_config": {**LLAMA, "vocab_size": TOKENS}, "vision_config": vision}
    run = Run(tmp_path, llava, AutoModelForImageTextToText, target_modules=["embed_tokens", "fc1"])
    run.assert_merges(run.adapter, out)
    run.assert_extracts(run.adapter, tmp_path / "extracted", "--base", run.base)
