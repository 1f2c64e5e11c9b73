"""Lightning's own Trainer saves, and its load_from_checkpoint opens what is exported."""

import argparse
import collections
import copy
import dataclasses
import enum
import functools
import json
import pathlib

import lightning.pytorch as pl
import numpy
import omegaconf
import pytest
import torch
from cases import DATA, Case
from judge import assert_same_bits, cast, load_export
from lightning.pytorch.callbacks import EMAWeightAveraging, ModelCheckpoint
from program import export, run
from torch import nn

pytestmark = pytest.mark.filterwarnings("ignore:::lightning")
RUN = Case(DATA / "frameworks" / "lightning-ema-state-z2")


class Tagger(pl.LightningModule):
    """The module of the saved run."""

    def __init__(self, vocab, width, depth, lr):
        super().__init__()
        layers = [nn.Linear(width, width) for _ in range(depth)]
        self.net = nn.Sequential(nn.Embedding(vocab, width), *layers, nn.LayerNorm(width), nn.Linear(width, vocab))


class Small(pl.LightningModule):
    def __init__(self, width=4, setting=None):
        super().__init__()
        self.save_hyperparameters(logger=False)
        self.net = nn.Sequential(nn.Linear(width, width), nn.BatchNorm1d(width), nn.Linear(width, width))
        self.net[2].weight = self.net[0].weight

    def training_step(self, batch):
        return (self.net(batch) - 1).square().mean()

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=0.1)


class Averaging(Small):
    """Keeps an average of its own, as many research modules do."""

    def on_train_start(self):
        self.__dict__["average"] = copy.deepcopy(self.net)

    def on_save_checkpoint(self, checkpoint):
        checkpoint["ema"] = {"decay": 0.5, "params": self.average.state_dict()}

    def on_load_checkpoint(self, checkpoint):
        self.loaded = checkpoint["ema"]


class Size(enum.Enum):
    LARGE = 2


@dataclasses.dataclass
class Schedule:
    warmup: int
    size: Size


def train(module, folder, *callbacks):
    """Three epochs of two steps, each of which is saved. Gives the folder of the saves."""
    saver = ModelCheckpoint(folder / "checkpoints", save_top_k=-1)
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    trainer = pl.Trainer(max_epochs=3, accelerator="cpu", callbacks=[saver, *callbacks], **quiet)
    trainer.fit(module, torch.utils.data.DataLoader(torch.randn(8, 4), batch_size=4))
    return folder / "checkpoints"


def paste(done, module, **given):
    variables = {"YourLightningModule": module, **given}
    exec(done.stdout.partition("Load it with:\n")[2].strip(), variables)
    return variables["model"]


@pytest.fixture
def file(tmp_path):
    return tmp_path / "model.ckpt"


def test_a_deepspeed_run(saved, file):
    model = paste(export(saved(RUN), file, "--format", "lightning"), Tagger)

    assert_same_bits(model.state_dict(), RUN.truth())
    written = torch.load(file, weights_only=True)
    original = torch.load(next(RUN.folder.rglob("*_model_states.pt")), weights_only=False)
    for key in ("hyper_parameters", "epoch", "global_step", "loops"):
        assert written[key] == original[key]


def test_the_average_in_a_deepspeed_run(saved, file):
    model = paste(export(saved(RUN), file, "--format", "lightning", "--model", "ema.params"), Tagger)

    assert_same_bits(model.net.state_dict(), RUN.truth("truth-ema"))


def test_a_plain_run_loses_its_moments(tmp_path, file, out):
    module = Small()
    saves = train(module, tmp_path)

    export(saves, out, "--model", "state_dict")
    assert_same_bits(load_export(out), module.state_dict())

    assert_same_bits(paste(export(saves, file, "--format", "lightning"), Small).state_dict(), module.state_dict())
    written = torch.load(file, weights_only=True)
    assert (written["epoch"], written["global_step"]) == (2, 6)
    assert "optimizer_states" not in written


def test_a_sound_run_passes_the_check_although_its_best_score_is_infinite(tmp_path):
    saves = train(Small(), tmp_path)
    (saver,) = torch.load(saves / "epoch=2-step=6.ckpt", weights_only=True)["callbacks"].values()
    assert saver["kth_value"].isinf()

    assert "no problems" in run("check", saves).stdout


def test_diff_looks_inside_the_file(tmp_path, file, out):
    saves = train(Small(), tmp_path)
    export(saves, file, "--format", "lightning")
    export(saves, out, "--model", "state_dict")

    run("diff", file, out)
    run("diff", out, file)
    earlier = json.loads(run("diff", out, saves / "epoch=0-step=2.ckpt", "--json", status=1).stdout)
    assert {entry["name"]: entry["status"] for entry in earlier["differences"]}["net.0.bias"] == "changed"


def test_a_module_and_a_factory_as_hyper_parameters(tmp_path, file):
    module = Small(setting={"head": nn.Linear(2, 3), "optimizer": functools.partial(torch.optim.SGD, lr=0.5)})
    arrived = paste(export(train(module, tmp_path), file, "--format", "lightning"), Small).hparams.setting

    assert_same_bits(arrived["head"].state_dict(), module.hparams.setting["head"].state_dict())
    assert arrived["optimizer"](arrived["head"].parameters()).defaults["lr"] == 0.5


SETTINGS = {
    "plain": {"text": "größe", "numbers": [1.5, -(2**70), None, True], "pair": (1, (2,)), 3: {4}},
    "bytes": b"\x00\xff",
    "torch": [torch.bfloat16, torch.Size([2, 3]), torch.device("cpu")],
    "classes": [nn.GELU, torch.optim.AdamW, torch.nn.functional.gelu],
    "namespace": argparse.Namespace(depth=2, root=pathlib.Path("data")),
    "dataclass": Schedule(10, Size.LARGE),
    "numpy": numpy.float64(0.25),
    "ordered": collections.OrderedDict(b=1, a=range(3)),
    "hydra": omegaconf.OmegaConf.create({"depth": 2, "sizes": [1, 2], "again": "${depth}"}),
}


@pytest.mark.parametrize("kind", SETTINGS)
def test_hyper_parameters_arrive_as_they_were(kind, tmp_path, file):
    done = export(train(Small(setting=SETTINGS[kind]), tmp_path), file, "--format", "lightning")

    arrived = paste(done, Small).hparams.setting
    assert (type(arrived), arrived) == (type(SETTINGS[kind]), SETTINGS[kind])


def test_only_the_weights_are_cast(tmp_path, file):
    weights = torch.rand(3, 2).t()
    module = Small(setting=weights)
    export(train(module, tmp_path), file, "--format", "lightning", "--dtype", "bf16")

    written = torch.load(file, weights_only=True)
    assert_same_bits(written["state_dict"], cast(module.state_dict(), "bf16"))
    assert_same_bits({"setting": written["hyper_parameters"]["setting"]}, {"setting": weights})


def test_an_average_of_one_submodule(tmp_path, file):
    module = Averaging()
    saves = train(module, tmp_path)
    listed = json.loads(run("inspect", saves, "--json").stdout)["models"]
    assert [model["name"] for model in listed] == ["state_dict", "ema.params"]

    model = paste(export(saves, file, "--format", "lightning", "--model", "ema.params"), Averaging)
    assert_same_bits(model.net.state_dict(), module.average.state_dict())
    assert_same_bits(model.loaded["params"], module.average.state_dict())


@pytest.mark.parametrize("key", ["state_dict", "current_model_state"])
def test_lightnings_own_averaging(key, tmp_path, file):
    saves = train(Small(), tmp_path, EMAWeightAveraging(decay=0.5))
    model = paste(export(saves, file, "--format", "lightning", "--model", key), Small)

    assert_same_bits(model.state_dict(), torch.load(saves / "epoch=2-step=6.ckpt", weights_only=True)[key])
