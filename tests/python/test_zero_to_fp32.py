"""The stand-ins for DeepSpeed's functions."""

import inspect

import numpy
import pytest
import shardlens
import torch
from cases import CHECKPOINTS, checkpoint
from judge import assert_same_bits, cast, load_export
from processes import flip_bit_of
from shardlens import zero_to_fp32
from shardlens.zero_to_fp32 import (
    convert_zero_checkpoint_to_fp32_state_dict,
    convert_zero_checkpoint_to_state_dict,
    load_state_dict_from_zero_checkpoint,
    to_torch_tensor,
)
from shardlens.zero_to_fp32 import get_fp32_state_dict_from_zero_checkpoint as get_state_dict

TIED = checkpoint("z3-shared-weights")
CONVERTING = "max_shard_size=5GB safe_serialization=False tag=None exclude_frozen_parameters=False"


def model_like(tensors, prefix=""):
    model = torch.nn.Module()
    for name, tensor in tensors.items():
        layer, _, leaf = (prefix + name).partition(".")
        if not hasattr(model, layer):
            model.add_module(layer, torch.nn.Module())
        getattr(model, layer).register_parameter(leaf, torch.nn.Parameter(torch.zeros_like(tensor)))
    return model


@pytest.mark.parametrize(
    ("function", "deepspeeds"),
    [
        (get_state_dict, "checkpoint_dir tag=None exclude_frozen_parameters=False lazy_mode=False"),
        (load_state_dict_from_zero_checkpoint, "model checkpoint_dir tag=None"),
        (convert_zero_checkpoint_to_fp32_state_dict, f"checkpoint_dir output_dir {CONVERTING}"),
        (convert_zero_checkpoint_to_state_dict, f"checkpoint_dir output_dir dtype {CONVERTING}"),
        (to_torch_tensor, "state_dict return_empty_tensor=False dtype=None"),
    ],
)
def test_the_arguments_are_deepspeeds(function, deepspeeds):
    own = [one for one in inspect.signature(function).parameters.values() if one.kind != one.KEYWORD_ONLY]
    assert [one.name + ("" if one.default is one.empty else f"={one.default}") for one in own] == deepspeeds.split()
    assert function.__name__ in zero_to_fp32.__all__


@pytest.mark.parametrize("case", CHECKPOINTS, ids=str)
def test_every_way_gives_the_truth_with_its_ties(case):
    lazy, truth = get_state_dict(case.folder, lazy_mode=True), cast(case.truth(), "fp32")
    assert {name: (value.shape, value.dtype) for name, value in lazy.items()} == {
        name: (tensor.shape, tensor.dtype) for name, tensor in truth.items()
    }
    assert_same_bits({name: value.contiguous() for name, value in lazy.items()}, truth)

    eager, ties = get_state_dict(case.folder), case.facts["ties"]
    ways = [(eager, "fp32"), (to_torch_tensor(lazy), "fp32")]
    ways += [(to_torch_tensor(lazy, dtype="bf16"), "bf16"), (to_torch_tensor(eager, dtype=torch.half), "fp16")]
    for tensors, dtype in ways:
        assert_same_bits(tensors, cast(case.truth(), dtype))
    for tensors in (lazy, to_torch_tensor(lazy, True), *(tensors for tensors, _ in ways)):
        assert all(tensors[alias] is tensors[owner] for alias, owner in ties.items())
        assert len(set(map(id, tensors.values()))) == len(tensors) - len(ties)


@pytest.mark.parametrize("lazy_mode", [False, True])
def test_empty_tensors_have_the_form_of_the_real_ones(lazy_mode):
    case = checkpoint("z3-bf16-w3")
    empty = to_torch_tensor(get_state_dict(case.folder, lazy_mode=lazy_mode), return_empty_tensor=True, dtype="fp16")
    assert {name: (t.shape, t.dtype) for name, t in empty.items()} == {
        name: (t.shape, t.dtype) for name, t in cast(case.truth(), "fp16").items()
    }


@pytest.mark.parametrize("lazy_mode", [False, True])
def test_a_tag_and_leaving_out_frozen_parameters(lazy_mode, tmp_path):
    case = checkpoint("z3-bf16-w3-frozen")
    folder = case.copy_to(tmp_path / "run")
    (folder / "latest").write_text("elsewhere")
    tensors = to_torch_tensor(get_state_dict(folder, "global_step2", True, lazy_mode))
    assert_same_bits(tensors, {name: t for name, t in case.truth().items() if name not in case.facts["frozen"]})
    assert list(get_state_dict("elsewhere", str(folder / "global_step2"), True, lazy_mode)) == list(tensors)
    with pytest.raises(FileNotFoundError):
        get_state_dict(folder, "global_step7")


@pytest.mark.parametrize("dtype", ["int8", torch.int8, torch.float64, numpy.int32, float, "", 16], ids=repr)
def test_other_dtypes_are_refused(dtype, out):
    with pytest.raises(ValueError, match="Unsupported output dtype"):
        to_torch_tensor({}, dtype=dtype)
    with pytest.raises(ValueError, match="Unsupported output dtype"):
        convert_zero_checkpoint_to_state_dict(TIED.folder, out, dtype)
    assert not out.exists()


def test_converting_writes_what_torch_loads(out):
    convert_zero_checkpoint_to_state_dict(TIED.folder, out, torch.bfloat16, max_shard_size=None)
    tensors = torch.load(out / "pytorch_model.bin")
    assert_same_bits(tensors, cast(TIED.truth(), "bf16"))
    assert tensors["layer1.weight"] is tensors["layer2.weight"]

    convert_zero_checkpoint_to_fp32_state_dict(TIED.folder, out, 2e3)
    assert_same_bits(load_export(out, "bin"), TIED.truth())
    convert_zero_checkpoint_to_fp32_state_dict(str(TIED.folder), str(out), "2KB", True)
    assert_same_bits(load_export(out), TIED.truth())


def test_loading_a_model_says_what_did_not_fit():
    truth = TIED.truth()
    model = model_like(truth)
    assert load_state_dict_from_zero_checkpoint(model, TIED.folder) is model
    assert_same_bits(model.state_dict(), truth)

    truth["other.bias"] = truth.pop("layer0.bias")
    with pytest.warns(shardlens.CheckpointWarning) as warned:
        load_state_dict_from_zero_checkpoint(model_like(truth), TIED.folder)
    assert [warning.message.finding.tensors for warning in warned] == [("other.bias",), ("layer0.bias",)]
    with pytest.raises(shardlens.Error, match="Nothing was loaded"):
        load_state_dict_from_zero_checkpoint(model_like(truth, "wrapped_"), TIED.folder)


def test_one_lazy_tensor_does_not_get_past_damage(flat):
    path, tensors = flat
    flip_bit_of(tensors["layer0"], path)
    with pytest.raises(shardlens.Error, match="checksum|CRC"):
        get_state_dict(path, lazy_mode=True)["layer0"].contiguous()
    with pytest.warns(shardlens.CheckpointWarning):
        assert torch.equal(get_state_dict(path, allow_damage=True)["layer1"], tensors["layer1"])


@pytest.mark.parametrize("lazy_mode", [False, True])
def test_an_incomplete_model_is_refused_at_once(lazy_mode, tmp_path):
    for name, pattern in (("z3-bf16-w3", "*rank_1*optim_states.pt"), ("pipe-z0-fp32-w2-pp2", "layer_01*")):
        folder = checkpoint(name).copy_to(tmp_path / name)
        next(folder.glob(f"global_step2/{pattern}")).unlink()
        with pytest.raises(shardlens.Error):
            get_state_dict(folder, lazy_mode=lazy_mode)


def test_a_lazy_state_dict_is_not_taken_for_a_real_one(out):
    lazy = get_state_dict(TIED.folder, lazy_mode=True)
    assert torch.equal(lazy["layer0.bias"].to(torch.half), TIED.truth()["layer0.bias"].half())
    with pytest.raises(TypeError, match="to_torch_tensor"):
        torch.save(lazy, out)
    with pytest.raises(AttributeError, match="contiguous"):
        lazy["layer0.bias"].mul_(2)
