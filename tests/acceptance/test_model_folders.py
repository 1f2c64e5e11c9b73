"""transformers loads a model folder whole, and the model computes what was trained."""

import pytest
import torch
from cases import checkpoint
from judge import DTYPES, FORMATS, assert_same_bits, cast, load_export
from models import build, config_of, load_model, logits
from program import export
from transformers import AutoTokenizer, GenerationConfig

MODELS = ["llama-z3-bf16-w2", "llama-z2-bf16-w2-compiled", "llama-z1-bf16-w4-tp2", "trainer-qwen2-z3-w2"]


@pytest.mark.parametrize("shard_size", ["none", "20KB"])
@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("case", list(map(checkpoint, MODELS)), ids=str)
def test_from_pretrained_gives_the_trained_model(case, dtype, form, shard_size, saved, out):
    export(saved(case), out, "--model-folder", "--dtype", dtype, "--format", form, "--max-shard-size", shard_size)

    model, config = load_model(out), config_of(case)
    weights = cast({name.removeprefix("_orig_mod."): t for name, t in case.truth().items()}, dtype)
    assert_same_bits(model.state_dict(), weights)
    assert (model.lm_head.weight is model.get_input_embeddings().weight) == config.tie_word_embeddings
    torch.testing.assert_close(logits(model), logits(build(config, weights, DTYPES[dtype])))


def test_a_head_that_the_config_ties_is_stored_once(saved, out):
    case = checkpoint("llama-z3-bf16-w2")
    export(saved(case), out, "--model-folder")

    assert load_export(out).keys() == case.truth().keys() - {"lm_head.weight"}


def test_the_tokenizer_and_generation_config_come_along(saved, out):
    case = checkpoint("trainer-qwen2-z3-w2")
    export(saved(case), out, "--model-folder")

    step = case.folder / "checkpoint-4"
    assert AutoTokenizer.from_pretrained(out).get_vocab() == AutoTokenizer.from_pretrained(step).get_vocab()
    assert GenerationConfig.from_pretrained(out) == GenerationConfig.from_pretrained(step)
