"""zero_to_fp32 and zero_to_torch take the flags of DeepSpeed's scripts, and write what their users load."""

import pytest
import torch
from cases import checkpoint
from judge import assert_same_bits, cast, load, load_export
from program import run
from safetensors.torch import save_file

TIED = checkpoint("z3-shared-weights")


@pytest.mark.parametrize("case", [TIED, checkpoint("z2-bf16-w3"), checkpoint("z1-fp32-w2")], ids=str)
def test_zero_to_fp32_writes_bin_with_its_ties(case, saved, out):
    run("zero_to_fp32", saved(case), out)

    tensors = load(out / "pytorch_model.bin")
    assert_same_bits(tensors, case.truth())
    assert all(tensors[alias] is tensors[owner] for alias, owner in case.facts["ties"].items())


@pytest.mark.parametrize(
    ("spelling", "dtype"),
    [("fp32", "fp32"), ("float32", "fp32"), ("fp16", "fp16"), ("float16", "fp16"), ("bfloat16", "bf16")],
)
def test_zero_to_torch_casts(spelling, dtype, saved, out):
    run("zero_to_torch", saved(TIED), out, "--dtype", spelling)

    assert_same_bits(load(out / "pytorch_model.bin"), cast(TIED.truth(), dtype))


def test_safe_serialization_in_shards(saved, out):
    run("zero_to_fp32", saved(TIED), out, "--safe_serialization", "--max_shard_size", "2KB")

    assert (out / "model.safetensors.index.json").exists()
    assert_same_bits(load_export(out), TIED.truth())


def test_frozen_parameters_can_be_left_out(saved, out):
    case = checkpoint("z2-bf16-w2-frozen")
    run("zero_to_fp32", saved(case), out, "--exclude_frozen_parameters")

    assert_same_bits(load_export(out, "bin"), {n: t for n, t in case.truth().items() if n not in case.facts["frozen"]})


def test_the_tag_overrides_latest(tmp_path, out):
    case = checkpoint("z3-bf16-w3")
    folder = case.copy_to(tmp_path / "run")
    (folder / "latest").write_text("global_step1")
    run("zero_to_fp32", folder, out, "-t", "global_step2")

    assert_same_bits(load_export(out, "bin"), case.truth())


def test_a_second_run_replaces_the_first(saved, out):
    run("zero_to_torch", saved(TIED), out, "--dtype", "bf16")
    run("zero_to_fp32", saved(TIED), out, "--max_shard_size", "2KB")

    assert_same_bits(load_export(out, "bin"), TIED.truth())


def test_overflow_becomes_infinity_as_in_torch(tmp_path, out):
    tensors = {"weight": torch.tensor([1.0, 65519.0, 65520.0, -7e4])}
    save_file(tensors, tmp_path / "large.safetensors")
    run("zero_to_torch", tmp_path / "large.safetensors", out, "--dtype", "fp16")

    assert_same_bits(load_export(out, "bin"), cast(tensors, "fp16"))
