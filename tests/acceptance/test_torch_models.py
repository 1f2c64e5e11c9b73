"""Which of the models and optimizers in a distributed checkpoint is taken, and what is said of the rest."""

import json

import pytest
import torch
import torch.distributed.checkpoint as dcp
from judge import assert_same_bits, load_export
from peft import LoraConfig, get_peft_model, get_peft_model_state_dict
from program import export, run
from torch import nn
from torch.distributed.checkpoint.state_dict import get_optimizer_state_dict
from transformers import AutoConfig, AutoModelForCausalLM

pytestmark = pytest.mark.filterwarnings("ignore:torch.distributed is")


def weights():
    return nn.Linear(3, 2).state_dict()


def trained(model, parameters=None, steps=1, lr=0.01):
    """The state of an optimizer that has taken those steps."""
    parameters = list(parameters or model.parameters())
    optimizer = torch.optim.Adam(parameters, lr=lr)
    for _ in range(steps):
        for parameter in parameters:
            parameter.grad = torch.randn_like(parameter)
        optimizer.step()
    return get_optimizer_state_dict(model, optimizer)


def inspect(path):
    return json.loads(run("inspect", path, "--json").stdout)


@pytest.mark.parametrize(
    "nest",
    [
        lambda main: {"app": {"model": main}, "queue": torch.randn(9, 9)},
        lambda main: {"model": main, "ref": {"model": weights()}},
        lambda main: {"net": main, "emaModel": {"model": weights()}},
        lambda main: {"net": main, "prompt": torch.randn(2)},
        lambda main: main | {"ema": weights()},
    ],
)
def test_the_trained_model_is_taken_and_the_rest_is_named(nest, tmp_path, out):
    main = weights()
    dcp.save(nest(main), checkpoint_id=tmp_path / "save")

    assert "which an export leaves out" in export(tmp_path / "save", out).stderr
    assert_same_bits(load_export(out), main)


@pytest.mark.parametrize(
    "state",
    [
        {"generator": weights(), "discriminator": weights()},
        {"student": weights(), "teacher": {"model": weights()}},
        {"net": weights(), "queue": torch.randn(9, 9)},
    ],
)
def test_where_it_is_unclear_all_are_kept(state, tmp_path, out):
    dcp.save(state, checkpoint_id=tmp_path / "save")
    first, other = state

    assert "Unless one is chosen" in export(tmp_path / "save", out).stderr
    assert {name.split(".")[0] for name in load_export(out)} == {first, other}
    export(tmp_path / "save", out, "--model", first, "--overwrite")
    assert_same_bits(load_export(out), state[first])


def test_a_scalar_beside_the_model_is_named(tmp_path, out):
    dcp.save({"model": weights(), "logit_scale": torch.tensor(2.5)}, checkpoint_id=tmp_path / "save")

    assert "logit_scale" in export(tmp_path / "save", out).stderr


@pytest.mark.parametrize(
    ("main", "other"), [("policy", "critic"), ("model", "critic"), ("model", "ema"), ("model", "no_optim")]
)
def test_each_save_of_a_step_is_a_model(main, other, tmp_path, out):
    step, models = tmp_path / "run/step_10", {main: weights(), other: weights()}
    for name, state in (models | {"loader": {"position": 7}}).items():
        dcp.save(state, checkpoint_id=step / name)

    said = export(step, out).stderr
    assert f"also holds {other}," in said and "warning" not in said
    assert_same_bits(load_export(out), models[main])
    for choice in ([step, "--model", other], [step / other]):
        export(choice[0], out, *choice[1:], "--overwrite")
        assert_same_bits(load_export(out), models[other])


def test_steps_beside_a_final_save_are_named(tmp_path, out):
    for name in ("model", "step-100"):
        dcp.save(weights(), checkpoint_id=tmp_path / "run" / name)

    assert "none of the steps beside it: step-100" in export(tmp_path / "run", out).stderr


def test_an_export_among_the_shards_does_not_hide_them(tmp_path, out):
    steps = {"run/step-1": weights(), "run/step-2": weights(), "other/step-1": weights()}
    for name, state in steps.items():
        dcp.save(state, checkpoint_id=tmp_path / name)
    export(tmp_path / "run/step-1", tmp_path / "run/step-2")

    assert "also an export" in export(tmp_path / "run", out).stderr
    assert_same_bits(load_export(out), steps["run/step-2"])
    assert "is a step of a run" in export(tmp_path / "run", tmp_path / "other", "--steps", "1", status=1).stderr


def test_a_generators_state_beside_a_bare_model_is_no_part_of_it(tmp_path, out):
    main = weights()
    dcp.save(main | {"rng": torch.get_rng_state()}, checkpoint_id=tmp_path / "save")

    assert "beside the model: rng" in export(tmp_path / "save", out).stderr
    assert_same_bits(load_export(out), main)


def test_every_optimizer_beside_a_model_is_read(tmp_path):
    model, step = nn.Sequential(nn.Linear(3, 4), nn.Linear(4, 2), nn.Linear(2, 5)), tmp_path / "checkpoint-1"
    for number in (0, 1):
        dcp.save({"optimizer": trained(model, model[number].parameters())}, checkpoint_id=step / f"optimizer_{number}")
    dcp.save({"model": model.state_dict()}, checkpoint_id=step / "pytorch_model_fsdp_0")

    assert {t["name"] for t in inspect(step)["tensors"] if t["kind"] == "frozen"} == {"2.weight", "2.bias"}


def test_the_critics_optimizer_is_not_the_models(tmp_path):
    critic = nn.Linear(3, 2)
    state = {"model": weights(), "critic": critic.state_dict(), "critic_optimizer": trained(critic, steps=5)}
    dcp.save(state, checkpoint_id=tmp_path / "save")

    report = inspect(tmp_path / "save")
    assert (report["groups"], report["step"]) == ([], None)


def test_moments_of_two_steps_are_refused_though_the_weights_are_not(tmp_path, out):
    model = nn.Sequential(*(nn.Linear(4, 4) for _ in range(6)))
    for steps in (1, 2):
        writer = dcp.FileSystemWriter(tmp_path / f"step-{steps}/optimizer", thread_count=3)
        dcp.save({"state": trained(model, steps=steps)["state"]}, storage_writer=writer)
    dcp.save(model.state_dict(), checkpoint_id=tmp_path / "step-2/model")
    (tmp_path / "step-1/optimizer/__0_1.distcp").replace(tmp_path / "step-2/optimizer/__0_1.distcp")

    refusal = export(tmp_path / "step-2", out, "--state", "exp_avg", status=1).stderr
    assert "__0_1.distcp is from another step" in refusal
    export(tmp_path / "step-2", out)
    assert_same_bits(load_export(out), model.state_dict())


@pytest.mark.parametrize(
    "names", [["step_10", "epoch_1"], ["epoch_0_step_10", "epoch_1_step_3"], ["step-900", "step-1k"]]
)
def test_no_step_is_called_the_newest_on_a_guess(names, tmp_path, out):
    for name in names:
        dcp.save(weights(), checkpoint_id=tmp_path / "run" / name)

    assert "do not tell which is the newest" in export(tmp_path / "run", out, status=1).stderr
    assert "order is unknown" in export(tmp_path / "run", out, "--steps", "last:1", status=1).stderr


@pytest.fixture
def lora(tmp_path):
    """A model with an adapter, whose base and config lie in `tmp_path`."""
    sizes = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 1, "num_attention_heads": 2}
    base = AutoModelForCausalLM.from_config(AutoConfig.for_model("llama", vocab_size=20, **sizes))
    base.save_pretrained(tmp_path / "base")
    config = LoraConfig(r=2, target_modules=["q_proj"], modules_to_save=["lm_head"], use_dora=True)
    model = get_peft_model(base, config)
    config.save_pretrained(tmp_path / "run")
    return model


def test_only_the_base_shows_what_was_trained_beside_an_adapter(lora, tmp_path, out):
    save, with_base = tmp_path / "run/step-1", ["--lora", "adapter", "--base", tmp_path / "base"]
    dcp.save({"model": lora.state_dict()}, checkpoint_id=save)
    assert "Nothing records whether" in export(save, out, "--lora", "adapter").stderr
    assert "Nothing records whether" not in export(save, out, *with_base, "--overwrite").stderr

    lora.base_model.model.model.norm.weight.data += 1e-4
    dcp.save({"model": lora.state_dict()}, checkpoint_id=save)
    assert "model.norm.weight differs from the base's" in export(save, out, *with_base, "--overwrite", status=1).stderr


@pytest.mark.parametrize("trains_norm", [False, True])
def test_what_was_trained_but_not_saved_is_named(trains_norm, lora, tmp_path):
    lora.base_model.model.model.norm.weight.requires_grad = trains_norm
    optimizer = trained(lora, [parameter for parameter in lora.parameters() if parameter.requires_grad])
    dcp.save({"model": get_peft_model_state_dict(lora), "optimizer": optimizer}, checkpoint_id=tmp_path / "run/step-1")

    findings = inspect(tmp_path / "run/step-1")["findings"]
    assert [(f["code"], "model.norm.weight" in f["message"]) for f in findings] == [("not-saved", True)] * trains_norm
