"""The figures of `diff --json` are those that torch computes in float64."""

import json

import pytest
import torch
from cases import CHECKPOINTS, checkpoint
from judge import DTYPES, cast
from program import run
from safetensors.torch import save_file

# From one element to more than any one read holds.
SHAPES = [(), (7,), (33, 65), (3, 5, 7, 11), (1501, 1009)]


@pytest.fixture
def diff(tmp_path):
    """Compares two sides, each a path or a state dict, and gives the differences by name."""

    def path_of(side, name):
        if not isinstance(side, dict):
            return side
        save_file(side, tmp_path / name)
        return tmp_path / name

    def differences(a, b, *options, equal=False):
        paths = path_of(a, "a.safetensors"), path_of(b, "b.safetensors")
        report = json.loads(run("diff", *paths, "--json", *options, status=0 if equal else 1).stdout)
        assert report["equal"] == equal
        return {entry["name"]: entry for entry in report["differences"]}

    return differences


def assert_figures(differences, first, second, status):
    assert differences.keys() == {name for name in first if (first[name].double() != second[name]).any()}
    for name, entry in differences.items():
        a, b = first[name].double(), second[name].double()
        change = (b - a).abs()
        wanted = {
            "status": status,
            "shape_a": list(a.shape),
            "shape_b": list(b.shape),
            "differing": int((a != b).sum()),
            "largest": change.max().item(),
            "position": (change == change.max()).nonzero()[0].tolist(),  # the first, of several
            "relative": pytest.approx((change.norm() / a.norm()).item(), rel=1e-9, abs=0),
        }
        assert {field: entry[field] for field in wanted} == wanted, name


def weights():
    return {str(shape): torch.randn(shape) for shape in SHAPES}


@pytest.mark.parametrize("case", CHECKPOINTS, ids=str)
def test_a_checkpoint_equals_its_truth(case, saved, diff):
    assert diff(saved(case), case.folder / "truth.safetensors", equal=True) == {}


@pytest.mark.parametrize("name", ["z2-bf16-w3", "z3-bf16-w12", "llama-z1-bf16-w4-tp2", "moe-z2-bf16-w4-ep2"])
def test_a_checkpoint_against_its_rounding(name, saved, diff):
    case = checkpoint(name)
    rounded = cast(case.truth(), "bf16")

    assert_figures(diff(saved(case), rounded), case.truth(), rounded, "rounded")


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(("dtype_a", "dtype_b"), [(d, d) for d in DTYPES] + [("fp32", "bf16"), ("fp16", "bf16")])
def test_changed_values(dtype_a, dtype_b, threads, diff):
    a = cast(weights(), dtype_a)
    b = cast({name: t + torch.randn(t.shape) * (torch.rand(t.shape) < 0.7) for name, t in a.items()}, dtype_b)
    b["()"] += 1

    assert_figures(diff(a, b, "--threads", threads), a, b, "changed")


@pytest.mark.parametrize("dtype", ["fp16", "bf16"])
def test_rounding_is_recognised_on_either_side(dtype, diff):
    wide = weights()
    narrow = cast(wide, dtype)

    assert_figures(diff(wide, narrow), wide, narrow, "rounded")
    assert_figures(diff(narrow, wide), narrow, wide, "rounded")


@pytest.mark.parametrize("position", [0, 700_001, -1])
def test_one_wrong_bit_makes_a_rounding_a_change(position, diff):
    a = {"weight": torch.randn(1501, 1009)}
    b = cast(a, "bf16")
    b["weight"].view(-1).view(torch.int16)[position] ^= 1

    assert_figures(diff(a, b), a, b, "changed")


def test_the_norm_includes_what_did_not_change_and_the_first_largest_wins(diff):
    a = {"weight": torch.randint(-99, 99, (1501, 1009)).float(), "counts": torch.arange(1000)}
    b = {name: t.clone() for name, t in a.items()}
    b["weight"][[700, 700, 1500], [3, 900, 1008]] += 0.5
    b["counts"][[5, 600]] -= 3

    assert_figures(diff(a, b, "--threads", 3), a, b, "changed")


def test_equal_values_are_no_difference(diff):
    a = cast(weights(), "bf16") | {"special": torch.tensor([0.0, torch.nan, torch.inf])}
    b = cast(a, "fp32") | {"special": torch.tensor([-0.0, -torch.nan, torch.inf])}

    assert diff(a, b, equal=True) == {}


@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_an_infinite_change_has_no_figure(value, diff):
    entry = diff({"weight": torch.tensor([1.0, 2, 3])}, {"weight": torch.tensor([9, value, 3])})["weight"]

    assert (entry["differing"], entry["position"], entry["largest"], entry["relative"]) == (2, [1], None, None)


def test_names_and_shapes(diff):
    a = {"same": torch.ones(2), "old": torch.ones(2), "turned": torch.ones(2, 3)}
    b = {"same": torch.ones(2), "new": torch.ones(4), "turned": torch.ones(3, 2)}

    assert {name: (e["status"], e["shape_a"], e["shape_b"]) for name, e in diff(a, b).items()} == {
        "old": ("only_in_a", [2], None),
        "new": ("only_in_b", None, [4]),
        "turned": ("other_shape", [2, 3], [3, 2]),
    }
