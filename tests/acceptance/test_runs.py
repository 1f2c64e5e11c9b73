"""`history` gives the figures that torch computes, and `--average` its mean."""

import copy
import json

import pytest
import torch
from lora_runs import LLAMA, Run, disturb
from models import load_model
from program import export, run
from safetensors.torch import load_file, save_file


def save_run(folder, states):
    for step, state in enumerate(states, start=1):
        (folder / f"checkpoint-{step}").mkdir(parents=True)
        save_file(state, folder / f"checkpoint-{step}/model.safetensors")
    return folder


def random_state(step):
    return {
        "large": torch.randn(1201, 509),
        "tiny": torch.randn(999) * 1e-39,
        "half": torch.randn(70_001).half(),
        "double": torch.randn(33, dtype=torch.float64),
        "empty": torch.zeros(0, 3),
        "mask": torch.tensor([-0.0, -torch.inf]),
        "counter": torch.tensor(2**60 + step),
        "flags": torch.rand(77) < 0.5,
    }


def rounded_once(exact, dtype):
    """torch's own cast rounds to fp32 first, so it may be one off. Only an exact tie is left to it."""
    best = exact.to(dtype)
    for direction in (-torch.inf, torch.inf):
        neighbour = torch.nextafter(exact.to(dtype), torch.tensor(direction, dtype=dtype))
        best = torch.where((neighbour.double() - exact).abs() < (best.double() - exact).abs(), neighbour, best)
    return best


@pytest.mark.parametrize(("name", "dtype"), [("fp32", torch.float32), ("bf16", torch.bfloat16), ("fp16", torch.half)])
def test_the_mean_is_summed_in_fp64_and_rounded_once(name, dtype, tmp_path, out):
    states = [random_state(step) for step in range(4)]

    export(save_run(tmp_path / "run", states), out, "--steps", "last:3", "--average", "--dtype", name)

    mean = load_file(out / "model.safetensors")
    assert mean.keys() == states[-1].keys()
    for key, last in states[-1].items():
        wanted = last
        if last.is_floating_point():
            wanted = rounded_once((states[1][key].double() + states[2][key].double() + last.double()) / 3, dtype)
        assert mean[key].dtype == wanted.dtype and torch.equal(mean[key], wanted), key
    assert mean["mask"][0].signbit()


def test_history_has_torchs_figures_on_any_number_of_threads(tmp_path):
    states = [random_state(step) for step in range(3)]
    folder = save_run(tmp_path / "run", states)

    tensors, again = (json.loads(run("history", folder, "--json", "--threads", n).stdout)["tensors"] for n in (1, 5))

    assert tensors == again
    found = {tensor["name"]: tensor for tensor in tensors}
    for key in ("large", "tiny", "half", "double", "flags"):
        values = [state[key].double() for state in states]
        changes = [((b - a).norm() / a.norm()).item() for a, b in zip(values, values[1:], strict=False)]
        assert found[key]["norm"] == pytest.approx([value.norm().item() for value in values], rel=1e-11, abs=0)
        assert found[key]["change"] == pytest.approx([None, *changes], rel=1e-11)
    assert found["mask"]["norm"] == [None] * 3


@pytest.mark.parametrize("saved_as", ["adapter", "live"])
def test_lora_steps_are_merged_before_they_are_averaged(saved_as, tmp_path, out):
    lora = Run(tmp_path, LLAMA, modules_to_save=["lm_head"])
    merged = []
    for step in (1, 2, 3):
        disturb(parameter for parameter in lora.model.parameters() if parameter.requires_grad)
        folder = tmp_path / f"steps/checkpoint-{step}"
        lora.model.save_pretrained(folder)
        if saved_as == "live":
            (folder / "adapter_model.safetensors").unlink()
            torch.save(lora.model.state_dict(), folder / "pytorch_model.bin")
        merged.append(copy.deepcopy(lora.model).merge_and_unload().state_dict())

    refusal = export(tmp_path / "steps", out, "--steps", "all", "--average", "--lora", "adapter", status=1)
    lora.merge(tmp_path / "steps", out, "--steps", "all", "--average")

    assert "must be merged first" in refusal.stderr
    mean = {name: sum(state[name].double() for state in merged).div(3).float() for name in merged[0]}
    torch.testing.assert_close(load_model(out).state_dict(), mean, rtol=1e-6, atol=1e-7)
