"""The files of a universal checkpoint, as torch reads them, against those that DeepSpeed saved."""

import collections
import contextlib
import pickle
import random
import re
import textwrap
import types

import numpy
import pytest
import torch
from cases import checkpoint
from judge import assert_same_bits
from program import run

MODEL_FILES = ["mp_rank_00_model_states.pt", "zero_pp_rank_0_mp_rank_00_model_states.pt"]


class Unpickler(pickle.Unpickler):
    """DeepSpeed is not installed, so its classes become bare ones of the same names."""

    def find_class(self, module, name):
        if not module.startswith("deepspeed"):
            return super().find_class(module, name)
        return type(f"{module}.{name}", (), {"__init__": lambda *_: None})


def load(file):
    module = types.SimpleNamespace(Unpickler=Unpickler, __name__="pickle")
    return torch.load(file, map_location="cpu", pickle_module=module, weights_only=False)


def convert(source, out):
    done = run("universal", source, out, "--no-sync")
    return out / (out / "latest_universal").read_text(), done


def saved_optimizer(folder):
    zero = load(next(folder.glob("global_step2/*rank_0_mp_rank_00_optim_states.pt")))["optimizer_state_dict"]
    return zero, zero.get("optimizer_state_dict") or zero["base_optimizer_state"]


@pytest.mark.parametrize("name", ["z2-bf16-w3", "z3-bf16-w3", "z3-fp16-w2-subgroups"])
def test_each_trained_parameter_has_its_states(name, saved, out):
    case = checkpoint(name)
    tag, _ = convert(saved(case), out)
    weights, moments = case.truth(), case.truth("truth-moments")
    trained = {key.split(":")[0] for key in moments} - set(case.facts["ties"])
    assert {path.name for path in (tag / "zero").iterdir()} == {*trained, "optimizer_state.pt"}
    for parameter in trained:
        wanted = {
            "fp32": weights[parameter],
            **{key: moments[f"{parameter}:{key}"] for key in ("exp_avg", "exp_avg_sq")},
        }
        files = {file.stem: torch.load(file, weights_only=True) for file in (tag / "zero" / parameter).iterdir()}
        assert_same_bits({"step": files.pop("step")}, {"step": saved_optimizer(case.folder)[1]["state"][0]["step"]})
        assert_same_bits(
            {key: file["param"] for key, file in files.items()},
            {key: torch.atleast_1d(tensor) for key, tensor in wanted.items()},
        )


@pytest.mark.parametrize("name", ["z2-fp16-w4-round-robin", "z3-fp16-w2-subgroups", "z3-bf16-w3"])
def test_the_settings_serve_every_stage(name, saved, out):
    tag, _ = convert(saved(checkpoint(name)), out)
    zero, adam = saved_optimizer(checkpoint(name).folder)
    settings = load(tag / "zero/optimizer_state.pt")
    groups = [{key: value for key, value in group.items() if key != "params"} for group in adam["param_groups"]]
    assert [{**group, "params": (index,)} for index, group in enumerate(groups)] == list(settings["param_groups"])

    (of_stage_3,) = settings["optimizer_state_dict"]["param_groups"]
    assert "weight_decay" not in of_stage_3 and of_stage_3["betas"] == groups[0]["betas"]
    assert settings["optimizer_state_dict"]["state"][0]["step"] == adam["state"][0]["step"]
    if "fp16" in name:
        assert type(settings["loss_scaler"]).__name__ == type(zero["loss_scaler"]).__name__
        assert vars(settings["loss_scaler"]) == vars(zero["loss_scaler"])
    else:
        assert "loss_scaler" not in settings


def changed_optimizer(name, folder, change):
    """A copy of that case, in which `change` has altered the state dict of each rank's torch optimizer."""
    source = checkpoint(name).copy_to(folder)
    for file in source.glob("global_step2/*optim_states.pt"):
        shard = load(file)
        zero = shard["optimizer_state_dict"]
        zero.update(loss_scaler=None, zero_stage=checkpoint(name).facts["stage"], param_slice_mappings=None)
        change(zero.get("optimizer_state_dict") or zero["base_optimizer_state"])
        torch.save(shard, file)
    return source


@pytest.mark.parametrize(
    ("state", "reason"),
    [({"max_exp_avg_sq": torch.ones(1)}, "would lose: max_exp_avg_sq"), ({"step": 1}, "from 1 to 2 times")],
)
def test_a_state_that_the_loader_has_no_place_for_is_refused(state, reason, tmp_path, out):
    source = changed_optimizer("z2-bf16-w3", tmp_path / "run", lambda adam: adam["state"][1].update(state))
    assert reason in run("universal", source, out, status=1).stderr
    assert not out.exists()


def test_what_deepspeeds_converter_scrambled_is_refused_for_that(tmp_path, out):
    source = checkpoint("universal-from-z2").copy_to(tmp_path / "run")
    (file,) = source.glob(f"*/{MODEL_FILES[0]}")
    saved = load(file)
    saved["ds_config"]["zero_optimization"]["round_robin_gradients"] = True
    torch.save(saved, file)
    assert "converter scrambles" in run("universal", source, out, status=1).stderr


def test_the_printed_line_restores_each_groups_settings(tmp_path, out):
    """With a rate from numpy, and a first group that trains nothing, as stage 3 saves one that is all frozen."""
    groups = saved_optimizer(checkpoint("z3-bf16-w3").folder)[1]["param_groups"]
    groups.insert(0, {**groups[0], "lr": 0.5, "params": []})
    groups[1]["lr"] = numpy.cos(1.5)
    _, done = convert(
        changed_optimizer("z3-bf16-w3", tmp_path / "run", lambda adam: adam.update(param_groups=groups)), out
    )
    live = [{"params": [index]} for index in range(3)]
    engine = types.SimpleNamespace(optimizer=types.SimpleNamespace(param_groups=live))
    exec(re.search(r"for group, saved in .*", done.stderr)[0], {"engine": engine, "torch": torch})
    assert live == [{**group, "params": [index]} for index, group in enumerate(groups)]


def test_the_scheduler_and_any_client_state_come_along(tmp_path, out):
    source = checkpoint("z2-bf16-w3").copy_to(tmp_path / "run")
    file = source / "global_step2" / MODEL_FILES[0]
    table = torch.arange(12.0).view(3, 4)
    plain = {
        "rng": random.Random(1).getstate(),
        "seen": collections.Counter(a=2),
        "odd": [{1, 2}, b"\xff", 2**80, float("inf"), range(3), types.SimpleNamespace(epoch=3)],
    }
    others = {"views": (table, table.t()[1:]), "generator": numpy.random.default_rng(5), "loop": []}
    others["loop"].append(others["loop"])
    original = {**load(file), **plain, **others}
    torch.save(original, file)

    tag, _ = convert(source, out)
    for name in MODEL_FILES:
        copy = torch.load(tag / name, weights_only=False)
        kept = [*plain, "lr_scheduler", "global_steps", "skipped_steps", "global_samples", "ds_config"]
        assert {key: copy[key] for key in kept} == {key: original[key] for key in kept}
        assert copy["module"] == {} and copy["mp_world_size"] == 1
        assert copy["generator"].random() == numpy.random.default_rng(5).random()
        assert copy["loop"][0] is copy["loop"]
        copy["views"][0].add_(1)
        assert torch.equal(copy["views"][1], table.t()[1:] + 1)


def load_untrained(model, done):
    zero = types.SimpleNamespace(GatheredParameters=lambda *_, **__: contextlib.nullcontext())
    lines = textwrap.dedent(re.search(r"  saved = .*?copy_\(value\)", done.stderr, re.DOTALL)[0])
    exec(lines, {"model": model, "torch": torch, "deepspeed": types.SimpleNamespace(zero=zero)})


def test_the_printed_lines_hand_a_module_its_extra_state(tmp_path, out):
    class Counting(torch.nn.Module):
        counts = torch.zeros(0)

        def get_extra_state(self):
            return self.counts

        def set_extra_state(self, state):
            self.counts = state

    source = checkpoint("z2-bf16-w3").copy_to(tmp_path / "run")
    file = source / "global_step2" / MODEL_FILES[0]
    saved = load(file)
    buffers = saved["buffer_names"]
    saved["module"]["_extra_state"] = torch.arange(3.0)
    torch.save(saved, file)
    model = Counting()
    model.named_buffers = lambda: [(name, saved["module"][name]) for name in buffers]
    load_untrained(model, convert(source, out)[1])
    assert model.counts.tolist() == [0, 1, 2]


def test_the_printed_lines_load_what_deepspeed_does_not(saved, out):
    case = checkpoint("z3-bf16-w3-frozen")
    _, done = convert(saved(case), out)
    truth = case.truth()
    own = {name: torch.zeros_like(tensor) for name, tensor in truth.items()}
    model = types.SimpleNamespace(state_dict=lambda **_: {}, named_parameters=own.items, named_buffers=list)
    load_untrained(model, done)
    untrained = [*case.facts["frozen"], *case.facts["buffers"], *case.facts["ties"]]
    assert_same_bits({name: own[name] for name in untrained}, {name: truth[name] for name in untrained})


def test_a_fused_adam_is_told_to_move_its_count(tmp_path, out):
    source = changed_optimizer("z2-bf16-w3", tmp_path / "run", lambda adam: adam["param_groups"][0].update(fused=True))
    _, done = convert(source, out)
    states = {torch.empty(1, device="meta"): {"step": torch.tensor(2.0)}}
    engine = types.SimpleNamespace(optimizer=types.SimpleNamespace(state=states))
    exec(re.search(r"for flat, state in .*", done.stderr)[0], {"engine": engine})
    assert [state["step"].device.type for state in states.values()] == ["meta"]


def test_the_trainer_finds_what_it_needs(saved, out):
    step = saved(checkpoint("trainer-qwen2-z3-w2")) / "checkpoint-4"
    tag, done = convert(step, out)
    assert tag.name.startswith("global_step")
    for name in ("trainer_state.json", "scheduler.pt", "training_args.bin", "rng_state_0.pth", "rng_state_1.pth"):
        assert (out / name).read_bytes() == (step / name).read_bytes()
    assert '"checkpoint": {"load_universal": true}' in done.stdout
    assert f'trainer.train(resume_from_checkpoint="{out}")' in done.stdout
