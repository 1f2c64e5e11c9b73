"""diffusers loads the trained weights from an exported folder, whatever the folder held before."""

import shutil

import diffusers
import pytest
import torch
from cases import DATA, Case
from diffusers.training_utils import EMAModel
from judge import FORMATS, assert_same_bits, cast, load
from program import export

RUN = Case(DATA / "frameworks" / "diffusers-unet-ema-z2")
BLOCKS = {"down_block_types": ["AttnDownBlock2D"], "up_block_types": ["AttnUpBlock2D"], "norm_num_groups": 2}


def unet(**changes):
    return diffusers.UNet2DModel(**{"block_out_channels": [8], "layers_per_block": 1, **BLOCKS, **changes})


def paste(done):
    variables = {"diffusers": diffusers}
    exec(done.stdout.partition("Load it with:\n")[2].strip(), variables)
    return variables["model"]


@pytest.fixture
def pipeline(tmp_path):
    diffusers.DDPMPipeline(unet(), diffusers.DDPMScheduler()).save_pretrained(tmp_path / "pipeline")
    return tmp_path / "pipeline"


def save(tensors, folder):
    torch.save(tensors, folder / "trained.pt")
    return folder / "trained.pt"


@pytest.mark.parametrize("size", ["5GB", "8KB"])
@pytest.mark.parametrize("form", FORMATS)
def test_a_deepspeed_run_replaces_the_untrained_model(form, size, saved, out):
    base = saved(RUN) / "base-pipeline" / "unet"
    shutil.copytree(base, out)
    options = ["--base", base, "--overwrite", "--format", form, "--max-shard-size", size]
    done = export(saved(RUN) / "output", out, "--model-folder", *options)

    assert_same_bits(paste(done).state_dict(), RUN.truth())
    assert (out / "config.json").read_bytes() == (base / "config.json").read_bytes()


def test_the_average_that_the_script_saved_beside_the_shards(saved, out):
    done = export(saved(RUN) / "output" / "checkpoint-3" / "unet_ema", out, "--model-folder")

    assert_same_bits(paste(done).state_dict(), RUN.truth("truth-ema"))


def test_no_variant_of_the_untrained_model_outlives_the_export(pipeline, tmp_path, out):
    trained = unet().state_dict()
    shutil.copytree(pipeline, out)
    unet().save_pretrained(out / "unet", variant="fp16", max_shard_size="8KB")
    options = ["--model-folder", "--base", pipeline / "unet", "--overwrite", "--dtype", "fp16"]
    export(save(trained, tmp_path), out / "unet", *options)

    loaded = diffusers.DDPMPipeline.from_pretrained(out, torch_dtype=torch.float16)
    assert_same_bits(loaded.unet.state_dict(), cast(trained, "fp16"))
    assert not list(out.glob("unet/*fp16*"))


@pytest.mark.parametrize("prefix", ["unet.", "_orig_mod.", "model.unet."])
def test_a_model_inside_a_wrapper(prefix, pipeline, tmp_path, out):
    trained = unet().state_dict()
    wrapped = {prefix + name: tensor for name, tensor in trained.items()}
    done = export(save(wrapped, tmp_path), out, "--model-folder", "--base", pipeline / "unet")

    assert_same_bits(paste(done).state_dict(), trained)


def test_a_wrapper_is_not_guessed_at_without_a_base(tmp_path, out):
    trained = unet()
    trained.save_config(tmp_path)
    source = save(trained.state_dict(prefix="unet."), tmp_path)

    assert "inside unet" in export(source, out, "--model-folder", status=1).stderr
    assert_same_bits(paste(export(source, out, "--model-folder", "--model", "unet")).state_dict(), trained.state_dict())


@pytest.mark.parametrize("averaged", [False, True], ids=["trained", "averaged"])
def test_one_part_of_a_module_that_holds_the_whole_pipeline(averaged, pipeline, tmp_path, out):
    vae = diffusers.AutoencoderKL(block_out_channels=[4], norm_num_groups=2)
    whole, average = torch.nn.ModuleDict({"vae": vae, "unet": unet()}), unet()
    source = save({"state_dict": whole.state_dict(), "ema": EMAModel(average.parameters()).state_dict()}, tmp_path)
    options = ["--model", "ema.shadow_params"] if averaged else []
    export(source, out, "--model-folder", "--base", pipeline / "unet", *options)

    wanted = average if averaged else whole.unet
    assert_same_bits(load(out / "diffusion_pytorch_model.safetensors"), wanted.state_dict())


@pytest.mark.parametrize("changes", [{"in_channels": 6}, {"layers_per_block": 2}, {"add_attention": False}], ids=str)
def test_a_base_of_another_build_is_refused(changes, pipeline, tmp_path, out):
    source = save(unet(**changes).state_dict(), tmp_path)
    done = export(source, out, "--model-folder", "--base", pipeline / "unet", status=1)

    assert "The base" in done.stderr
    assert not out.exists()
