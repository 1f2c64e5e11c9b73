"""The line of Python that an export prints can be pasted, and loads the export."""

import peft
import pytest
import safetensors.torch
import torch
import transformers
from cases import checkpoint
from judge import FORMATS, assert_same_bits
from models import load_model
from program import export


@pytest.fixture(params=["out", 'it\'s "größe" \\n 层 🙂'], ids=["plain-path", "awkward-path"])
def out(request, tmp_path):
    return tmp_path / request.param


def paste(done, **given):
    """Runs the printed line, and gives the variables that it leaves."""
    _, heading, line = done.stdout.partition("Load it with:\n")
    assert heading, done.stdout
    variables = {"peft": peft, "safetensors": safetensors, "torch": torch, "transformers": transformers, **given}
    exec(line.strip(), variables)
    return variables


@pytest.mark.parametrize("form", FORMATS)
def test_bare_weights(form, saved, out):
    case = checkpoint("z2-bf16-w3")

    assert_same_bits(paste(export(saved(case), out, "--format", form))["state_dict"], case.truth())


def test_a_model_folder(saved, out):
    case = checkpoint("llama-z3-bf16-w2")

    assert_same_bits(paste(export(saved(case), out, "--model-folder"))["model"].state_dict(), case.truth())


def test_an_adapter(saved, out):
    case = checkpoint("llama-z2-bf16-w2-lora-no-base")
    done = export(saved(case), out, "--lora", "adapter")

    model = paste(done, base_model=load_model(case.folder / "base-model"))["model"]
    assert_same_bits(peft.get_peft_model_state_dict(model, save_embedding_layers=False), case.truth("truth-adapter"))
