"""The figures of `stats --json` are those that torch computes in float64."""

import json

import pytest
import torch
from cases import CHECKPOINTS, checkpoint
from program import run
from safetensors.torch import load_file, save_file


def stats(path, *options, status=0):
    return {
        entry.pop("name"): entry
        for entry in json.loads(run("stats", path, "--json", *options, status=status).stdout)["tensors"]
    }


def figures_of(tensor):
    values = tensor.double().flatten()
    finite = values[values.isfinite()]
    figures = {
        "zeros": (values == 0).sum(),
        "nan": values.isnan().sum(),
        "inf": values.isinf().sum(),
        "norm": finite.norm(),
    }
    if finite.numel() > 0:
        figures |= {
            "min": finite.min(),
            "max": finite.max(),
            "mean": finite.mean(),
            "deviation": finite.std(unbiased=False),
        }
    return dict.fromkeys(["min", "max", "mean", "deviation"]) | {key: value.item() for key, value in figures.items()}


def assert_figures(found, tensors):
    assert found.keys() == tensors.keys()
    for name, tensor in tensors.items():
        wanted = figures_of(tensor)
        assert {key: found[name][key] for key in wanted} == pytest.approx(wanted, rel=1e-9, abs=1e-14), name


@pytest.mark.parametrize("case", CHECKPOINTS, ids=str)
def test_a_checkpoint_has_the_figures_of_its_truth(case, saved):
    assert_figures(stats(saved(case)), case.truth())


def test_odd_tensors_on_any_number_of_threads(tmp_path):
    torch.manual_seed(14)
    damaged = torch.randn(1501, 1009)
    damaged[0, 0], damaged[700, 3], damaged[1500, 1008], damaged[9] = torch.nan, torch.inf, -torch.inf, 0
    tensors = {
        "damaged": damaged,
        "far from zero": 1e6 + torch.randn(600_000, dtype=torch.float64),
        "half": torch.randn(70_001).half(),
        "fp8": torch.randn(999).to(torch.float8_e4m3fn),
        "integers": torch.arange(-5, 300_000),
        "mask": torch.rand(77) < 0.5,
        "scalar": torch.tensor(-2.5),
        "empty": torch.zeros(0, 3),
        "all NaN": torch.full((5,), torch.nan),
    }
    save_file(tensors, tmp_path / "odd.safetensors")

    found = stats(tmp_path / "odd.safetensors", "--threads", 1)

    assert_figures(found, tensors)
    assert found == stats(tmp_path / "odd.safetensors", "--threads", 5)


def test_the_update_size_is_adams(saved):
    case = checkpoint("z2-bf16-w3")
    moments = load_file(case.folder / "truth-moments.safetensors")
    step = moments["embed.weight:exp_avg"] / (moments["embed.weight:exp_avg_sq"].sqrt() + 1e-8)

    assert stats(saved(case))["embed.weight"]["update_size"] == pytest.approx(
        step.square().mean().sqrt().item(), rel=1e-5
    )
