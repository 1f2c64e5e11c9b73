"""A right base is used, or at least not blamed, however its names differ from the run's."""

import json

import pytest
import torch
from judge import assert_same_bits
from lora_runs import LLAMA, SIZES, TOKENS, Run, save_base
from safetensors.torch import load_file, save_file
from transformers import (
    AutoModel,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    AutoModelForMaskedLM,
    AutoModelForPreTraining,
    AutoModelForSequenceClassification,
    AutoModelForTokenClassification,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:peft")

# Its published file fuses q, k and v, and renames nearly all else.
UNTRANSLATED = {"model_type": "nomic_bert", **SIZES, "head_dim": 4}
TEXT = {**SIZES, "vocab_size": TOKENS, "num_key_value_heads": 2, "head_dim": 4}
VISION = {**SIZES, "depth": 1, "num_heads": 2, "out_hidden_size": 8}
QWEN = {
    "model_type": "qwen3_5",
    "text_config": {**TEXT, "layer_types": ["full_attention"] * 2, "head_dim": 16},
    "vision_config": VISION,
}


def assert_not_blamed(done):
    assert "may be right" in done.stderr and "Supply" not in done.stderr and "--lora adapter" in done.stderr


@pytest.mark.parametrize(
    "lora", [{}, {"target_modules": ["word_embeddings"], "modules_to_save": ["post_mlp_layernorm"]}], ids=str
)
def test_names_that_cannot_be_translated(lora, tmp_path, out):
    run = Run(tmp_path, UNTRANSLATED, AutoModelForMaskedLM, **lora)
    assert_not_blamed(run.merge(run.adapter, out, status=1))
    run.assert_extracts(run.adapter, tmp_path / "extracted", "--base", run.base)
    run.assert_merges(run.live, out)


def test_another_base_with_such_names_is_still_refused(tmp_path, out):
    run = Run(tmp_path, UNTRANSLATED, AutoModelForMaskedLM, target_modules=["word_embeddings"])
    save_base(run.base, UNTRANSLATED, AutoModelForMaskedLM)
    assert "other values" in run.merge(run.live, out, status=1).stderr


def test_the_untrained_router_of_an_unknown_class_does_not_win(tmp_path, out):
    mixtral = {"model_type": "mixtral", **SIZES, "num_key_value_heads": 2, "num_local_experts": 2}
    run = Run(tmp_path, mixtral, modules_to_save=["gate"])
    config = json.loads((run.base / "config.json").read_text())
    (run.base / "config.json").write_text(json.dumps({**config, "model_type": "new", "architectures": ["New"]}))
    assert_not_blamed(run.merge(run.adapter, out, status=1))


def test_a_base_of_a_known_class_that_lacks_a_layer_is_wrong(tmp_path, out):
    run = Run(tmp_path, LLAMA)
    save_base(run.base, {**LLAMA, "num_hidden_layers": 1})
    assert "Supply the model" in run.merge(run.adapter, out, status=1).stderr


@pytest.mark.parametrize("source", ["adapter", "live"])
def test_the_language_model_of_a_vision_model(source, tmp_path, out):
    save_base(tmp_path / "base", QWEN, AutoModelForImageTextToText)
    run = Run(tmp_path, None, modules_to_save=["lm_head"], alpha_pattern={"^model.layers.1.self_attn.q_proj": 1})
    run.assert_merges(getattr(run, source), out, kind=AutoModelForImageTextToText)

    for folder in (run.adapter, run.live.parent):
        run.model.config.save_pretrained(folder)
    run.assert_merges(getattr(run, source), out, kind=AutoModelForCausalLM)


@pytest.mark.parametrize("source", ["adapter", "live"])
def test_a_classifier_made_from_a_model_with_a_tied_head(source, tmp_path, out):
    save_base(tmp_path / "base", {**LLAMA, "tie_word_embeddings": True})
    run = Run(tmp_path, None, AutoModelForSequenceClassification, task_type="SEQ_CLS")
    run.assert_merges(getattr(run, source), out)


BERT = {"model_type": "bert", **SIZES}
CLASSIFIERS = {"SEQ_CLS": AutoModelForSequenceClassification, "TOKEN_CLS": AutoModelForTokenClassification}


@pytest.mark.parametrize("task", CLASSIFIERS)
@pytest.mark.parametrize("saved_as", [AutoModel, AutoModelForPreTraining, AutoModelForSequenceClassification])
def test_the_adapters_task_decides_the_class(task, saved_as, tmp_path, out):
    save_base(tmp_path / "base", BERT, saved_as)
    run = Run(tmp_path, None, CLASSIFIERS[task], task_type=task, target_modules=["query"])
    run.merge(run.adapter, out)

    trained = type(run.model.get_base_model())
    assert json.loads((out / "config.json").read_text())["architectures"] == [trained.__name__]
    run.assert_same_logits(trained.from_pretrained(out))


def test_a_pooler_that_was_saved_nowhere_stops_the_merge(tmp_path, out):
    save_base(tmp_path / "base", BERT, AutoModelForMaskedLM)
    run = Run(tmp_path, None, AutoModelForSequenceClassification, task_type="SEQ_CLS", target_modules=["query"])
    assert "bert.pooler" in run.merge(run.adapter, out, status=1).stderr


def test_a_base_that_was_saved_without_its_tied_head(tmp_path, out):
    save_base(tmp_path / "base", {**LLAMA, "tie_word_embeddings": True}, AutoModel)
    run = Run(tmp_path, None)
    run.assert_merges(run.adapter, out)


def test_an_adapter_on_the_bare_model_of_a_base_with_a_head(tmp_path, out):
    save_base(tmp_path / "base", LLAMA)
    run = Run(tmp_path, None, AutoModel)
    run.merge(run.adapter, out)

    assert json.loads((out / "config.json").read_text())["architectures"] == ["LlamaModel"]
    torch.testing.assert_close(AutoModel.from_pretrained(out).state_dict(), run.model.merge_and_unload().state_dict())


class Widened:
    """transformers expands MXFP4 to bf16, which would hide small errors."""

    @staticmethod
    def from_pretrained(folder):
        return AutoModelForCausalLM.from_pretrained(folder).float()


def quantize_experts(base):
    """To random MXFP4 codes, which are returned."""
    tensors, codes = load_file(base / "model.safetensors"), {}
    for name in [name for name in tensors if name.endswith("_proj")]:
        experts, inputs, outputs = tensors.pop(name).shape
        codes[f"{name}_blocks"] = torch.randint(256, (experts, outputs, inputs // 32, 16), dtype=torch.uint8)
        codes[f"{name}_scales"] = torch.randint(120, 124, (experts, outputs, inputs // 32), dtype=torch.uint8)
    save_file(tensors | codes, base / "model.safetensors")
    config = json.loads((base / "config.json").read_text())
    (base / "config.json").write_text(json.dumps({**config, "quantization_config": {"quant_method": "mxfp4"}}))
    return codes


def test_a_base_stays_quantized(tmp_path, out):
    sizes = {**TEXT, "hidden_size": 32, "intermediate_size": 32, "num_local_experts": 2, "num_experts_per_tok": 1}
    del sizes["vocab_size"]
    save_base(tmp_path / "base", {"model_type": "gpt_oss", **sizes})
    codes = quantize_experts(tmp_path / "base")
    run = Run(tmp_path, None, Widened)
    run.merge(run.adapter, out)

    written = load_file(out / "model.safetensors")
    assert_same_bits({name: written[name] for name in codes}, codes)
    run.assert_same_logits(Widened.from_pretrained(out))
