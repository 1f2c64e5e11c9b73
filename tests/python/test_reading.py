"""Lazy tensors, against what the live engines held and against torch's and numpy's own indexing."""

import random

import numpy
import pytest
import shardlens
import torch
from cases import CHECKPOINTS, DATA, TORCH_SAVES, checkpoint
from judge import assert_same_bits, cast
from processes import bytes_read_by, flip_bit_of, helpers
from safetensors.torch import load_file, save_file

RUN = checkpoint("z3-bf16-w3")


def random_index(shape, chance):
    def one(size):
        if size and chance.random() < 0.25:
            return chance.randrange(-size, size)
        ends = [chance.choice([None, chance.randint(-size - 2, size + 2)]) for _ in range(2)]
        return slice(*ends, chance.choice([None, None, 1, 2, 7, -1, -3, 10**20]))

    index = [one(size) for size in shape]
    start = chance.randint(0, len(index))
    return chance.choice([tuple(index[:start]), (*index[: start // 2], ..., *index[start:])])


def assert_any_part_is_the_truths(opened, case):
    chance, truths = random.Random(case.name), cast(case.truth(), "fp32")
    assert_same_bits({name: tensor.torch("fp32") for name, tensor in opened.items()}, truths)
    for name, truth in truths.items():
        part, wanted = opened[name], truth.numpy()
        for _ in range(2):
            index = random_index(wanted.shape, chance)
            part, wanted = part[index], numpy.asarray(wanted[index])
            assert part.shape == wanted.shape
            numpy.testing.assert_array_equal(part.numpy("fp32"), wanted, strict=True)


@pytest.mark.parametrize("case", CHECKPOINTS, ids=str)
def test_any_part_of_any_tensor_is_the_truths(case):
    with shardlens.open(case.folder) as opened:
        assert dict(opened.ties) == case.facts["ties"]
        assert_any_part_is_the_truths(opened, case)


@pytest.mark.parametrize("case", TORCH_SAVES, ids=str)
def test_so_is_any_part_of_what_pytorchs_ranks_saved(case, tmp_path):
    with shardlens.open(case.copy_to(tmp_path / "run")) as opened:
        assert (opened.stage, opened.world_size, opened.parallel["data"]) == (None, case.facts["world_size"], None)
        assert_any_part_is_the_truths(opened, case)
        assert_same_bits(opened.state_dict(dtype="fp32"), cast(case.truth(), "fp32"))


@pytest.mark.parametrize("case", [case for case in CHECKPOINTS if case.has("truth-moments.safetensors")], ids=str)
def test_moments_are_the_optimizers(case):
    with shardlens.open(case.folder) as opened:
        whole = {state: opened.state_dict(state=state) for state in ("exp_avg", "exp_avg_sq")}
        for key, truth in case.truth("truth-moments").items():
            name, state = key.split(":")
            assert torch.equal(whole[state][name], truth)
            if truth.dim():
                assert torch.equal(opened[name][1::2].state(state).torch(), truth[1::2])


def test_the_module_is_the_rounded_master_and_stage_3_has_none():
    case = checkpoint("z2-bf16-w3")
    with shardlens.open(case.folder) as opened:
        copy = opened["head.weight"].state("module")
        assert copy.dtype == "bf16"
        assert torch.equal(copy[3:].torch(), case.truth()["head.weight"][3:].bfloat16())
        assert torch.equal(opened.state_dict(state="module")["mask"], case.truth()["mask"])
    with shardlens.open(RUN.folder) as opened, pytest.raises(shardlens.Error, match="It has weights, exp_avg"):
        opened["embed.weight"].state("module")


def test_every_dtype_comes_as_torch_loads_it():
    wanted = torch.load(DATA / "torch/dtypes.pt")
    with shardlens.open(DATA / "torch/dtypes.pt") as opened:
        assert_same_bits(opened.state_dict(), wanted)
        assert_same_bits(opened.state_dict(torch.bfloat16), cast(wanted, "bf16"))
        for name, tensor in wanted.items():
            is_narrow = tensor.is_floating_point() and tensor.dtype not in (torch.half, torch.float, torch.double)
            numpy.testing.assert_array_equal(
                opened[name], (tensor.float() if is_narrow else tensor).numpy(), strict=True
            )


def test_facts_and_statistics():
    truth = RUN.truth()["embed.weight"][5:9].double()
    with shardlens.open(RUN.folder) as opened:
        assert (opened.stage, opened.world_size, opened.precision, len(opened.groups)) == (3, 3, "bf16", 2)
        assert (opened["head.weight"].tied_to, opened["mask"].kind) == ("embed.weight", "buffer")
        stats = opened["head.weight"][5:9].stats()
    assert (stats.name, stats.min, stats.max) == ("head.weight", truth.min(), truth.max())
    assert (stats.mean, stats.deviation) == pytest.approx((truth.mean().item(), truth.std(unbiased=False).item()))


@pytest.mark.parametrize(
    ("index", "error"),
    [
        (53, IndexError),
        ((0, -14), IndexError),
        ((0, 0, 0), IndexError),
        ((..., ...), IndexError),
        (slice(0, 5, 0), ValueError),
        *[(odd, TypeError) for odd in ([1], True, None, 1.0, torch.tensor([1]), torch.tensor(True), numpy.True_)],
    ],
    ids=repr,
)
def test_an_index_that_would_mean_something_else_is_refused(index, error):
    with shardlens.open(RUN.folder) as opened, pytest.raises(error):
        opened["embed.weight"][index]


def test_a_slice_reads_only_its_part(flat):
    path, tensors = flat
    with shardlens.open(path) as opened:
        for index in (slice(100, 104), slice(None, None, 100)):
            before = bytes_read_by(helpers()[0])
            rows = opened["layer3"][index].torch()
            assert torch.equal(rows, tensors["layer3"][index])
            assert bytes_read_by(helpers()[0]) - before < 2 * rows.nbytes


def test_damage_stops_a_loop_and_with_verify_one_row(flat):
    path, tensors = flat
    flip_bit_of(tensors["layer0"], path)
    with shardlens.open(path) as opened, pytest.raises(shardlens.Error, match="allow_damage=True") as caught:
        [tensor.numpy() for tensor in opened.values()]
    assert (caught.value.code, caught.value.finding.file) == ("checksum", str(path))
    with shardlens.open(path, verify=True) as opened, pytest.raises(shardlens.Error):
        opened["layer7"][0].torch()
    with shardlens.open(path, allow_damage=True) as opened, pytest.warns(shardlens.CheckpointWarning) as warned:
        assert torch.equal(opened.state_dict()["layer7"], tensors["layer7"])
    assert [(warning.message.code, warning.filename) for warning in warned] == [("checksum", __file__)]


def test_a_lost_rank_warns_on_opening_and_raises_on_reading(tmp_path):
    folder = RUN.copy_to(tmp_path / "run")
    next(folder.glob("global_step2/*rank_1*optim_states.pt")).unlink()
    with pytest.warns(shardlens.CheckpointWarning, match="rank_1"):
        opened = shardlens.open(folder)
    with opened:
        assert torch.equal(opened["embed.weight"][0].torch(), RUN.truth()["embed.weight"][0])
        for read in (opened["embed.weight"].torch, opened.state_dict):
            with pytest.raises(shardlens.Error, match="also=") as caught:
                read()
            assert caught.value.code == "missing-rank"


def test_a_loop_does_not_pass_over_a_lost_shard(out):
    with shardlens.open(RUN.folder) as opened:
        opened.export(out, max_shard_size="10KB", ties="copy")
    next(out.glob("model-00002-*")).unlink()
    with shardlens.open(out) as opened, pytest.raises(shardlens.Error, match="(?s)model-00002.*allow_damage=True"):
        [tensor.numpy() for tensor in opened.values()]
    with shardlens.open(out, allow_damage=True) as opened:
        assert all(torch.equal(tensor.torch(), RUN.truth()[name]) for name, tensor in opened.items())
        with pytest.raises(shardlens.Error, match="model-00002"):
            opened.state_dict()


def test_what_was_read_outlives_the_files_and_nothing_else_does(flat):
    path, tensors = flat
    with shardlens.open(path) as opened:
        read = opened["layer0"].torch()
        torch.save({name: -tensor for name, tensor in tensors.items()}, path)
        with shardlens.open(path) as new:
            reads = (opened["layer1"].torch, opened["layer1"].stats, opened.check, opened.stats)
            for stale in (*reads, lambda: opened.diff(new), lambda: opened.diff(path), lambda: new.diff(opened)):
                with pytest.raises(shardlens.Error) as caught:
                    stale()
                assert caught.value.code == "changed-input"
    assert torch.equal(read, tensors["layer0"])


def test_overflow_is_a_warning(tmp_path):
    save_file({"large": torch.tensor([1.0, 7e4])}, tmp_path / "a.safetensors")
    with shardlens.open(tmp_path / "a.safetensors") as opened, pytest.warns(shardlens.CheckpointWarning, match="large"):
        assert opened["large"].torch("fp16").tolist() == [1, float("inf")]


def test_the_default_device_and_dtype_change_nothing():
    with shardlens.open(RUN.folder) as opened, torch.device("meta"):
        read = opened.state_dict("fp32")
    assert_same_bits(read, RUN.truth())


def test_the_summary_keeps_names_as_text(tmp_path):
    name = "<b>x</b>\x1b[2J\nerror: forged"
    save_file({name: torch.ones(2, 3)}, tmp_path / "a.safetensors")
    with shardlens.open(tmp_path / "a.safetensors") as opened:
        assert r"<b>x</b>\x1b[2J\nerror: forged" in repr(opened) and "2 × 3" in repr(opened)
        assert "&lt;b&gt;x" in opened._repr_html_() and "<b>x" not in opened._repr_html_()
        assert_same_bits(opened.state_dict(), load_file(tmp_path / "a.safetensors"))
    with shardlens.open(RUN.folder) as opened:
        assert "ZeRO stage 3 · 3 ranks" in repr(opened) and "Tied: head.weight = embed.weight" in repr(opened)
