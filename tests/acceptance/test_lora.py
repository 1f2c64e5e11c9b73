"""PEFT loads an extracted adapter, and a merge is the one that PEFT makes."""

import pytest
import torch
from cases import CHECKPOINTS, LORA_VARIANTS
from judge import assert_same_bits, load, load_export
from models import build, config_of, load_model, logits
from peft import LoraConfig, PeftConfig, PeftModel, get_peft_model, get_peft_model_state_dict
from program import export
from transformers import AutoModelForCausalLM, GPT2Config, LlamaConfig

RUNS = [case for case in CHECKPOINTS if case.has("truth-adapter.safetensors")]
MERGEABLE = [case for case in LORA_VARIANTS if case.name != "dora"]

# A merge sums products in fp32, in an order that depends on the BLAS.
LAST_BITS = {"rtol": 1e-6, "atol": 1e-7}


def base_option(folder):
    return ["--base", folder / "base-model"] if (folder / "base-model").exists() else []


def base_of_run(case):
    """The model that a DeepSpeed run started from."""
    if case.has("base-model"):
        return load_model(case.folder / "base-model").float()
    frozen = {name: t for name, t in case.truth().items() if "lora_" not in name}
    return build(config_of(case), {unwrapped(name): t for name, t in frozen.items()})


def unwrapped(name):
    return name.removeprefix("base_model.model.").replace(".base_layer", "").replace(".original_module", "")


def base_of_variant(case):
    """The model under a variant's adapter, in the sizes of make_references.py. Trained biases are zeroed."""
    if case.name == "fan-in-fan-out":
        config = GPT2Config(vocab_size=11, n_positions=4, n_embd=8, n_layer=1, n_head=2)
    else:
        sizes = {"hidden_size": 8, "intermediate_size": 12, "num_hidden_layers": 2, "num_attention_heads": 2}
        config = LlamaConfig(vocab_size=11, attention_bias=True, tie_word_embeddings=False, **sizes)
    live, trained = load(case.folder / "live.bin"), case.truth("truth-adapter")
    weights = {
        unwrapped(name): torch.zeros_like(t) if name in trained else t
        for name, t in live.items()
        if "lora_" not in name and "modules_to_save" not in name
    }
    return build(config, weights)


def live_model(case):
    """A variant's model as it stood when it was saved."""
    model = get_peft_model(base_of_variant(case), PeftConfig.from_pretrained(case.folder))
    model.load_state_dict(load(case.folder / "live.bin"))
    return model.eval()


def assert_holds_adapter(model, folder, case):
    wanted = case.truth("truth-adapter")
    assert_same_bits(load(folder / "adapter_model.safetensors"), wanted)
    assert_same_bits(get_peft_model_state_dict(model, save_embedding_layers=False), wanted)


@pytest.mark.parametrize("case", RUNS, ids=str)
def test_a_runs_adapter_loads_in_peft(case, saved, out):
    export(saved(case), out, "--lora", "adapter")

    model = PeftModel.from_pretrained(base_of_run(case), out)
    assert_holds_adapter(model, out, case)
    torch.testing.assert_close(logits(model), logits(build(config_of(case), case.truth("truth-merged"))))


@pytest.mark.parametrize("case", RUNS, ids=str)
def test_a_run_merges_to_the_model_that_peft_merges_to(case, saved, out):
    export(saved(case), out, "--lora", "merge", "--model-folder", *base_option(saved(case)))

    model, wanted = load_model(out), case.truth("truth-merged")
    torch.testing.assert_close(dict(model.state_dict()), wanted, **LAST_BITS)
    torch.testing.assert_close(logits(model), logits(build(config_of(case), wanted)))


@pytest.mark.parametrize("case", LORA_VARIANTS, ids=str)
def test_a_variants_adapter_loads_in_peft(case, saved, out):
    export(saved(case) / "live.bin", out, "--lora", "adapter")

    model = PeftModel.from_pretrained(base_of_variant(case), out)
    assert_holds_adapter(model, out, case)
    torch.testing.assert_close(logits(model), logits(live_model(case)))


@pytest.mark.parametrize("case", MERGEABLE, ids=str)
def test_a_variant_merges_as_peft_merges_it(case, saved, out):
    export(saved(case) / "live.bin", out, "--lora", "merge")

    torch.testing.assert_close(load_export(out), case.truth("truth-merged"), **LAST_BITS)


def test_an_adapter_that_peft_saved_merges_onto_its_base(tmp_path, out):
    sizes = {"hidden_size": 520, "intermediate_size": 1100, "num_hidden_layers": 1, "num_attention_heads": 2}
    base = AutoModelForCausalLM.from_config(LlamaConfig(vocab_size=11, **sizes))  # weights of several pieces
    base.save_pretrained(tmp_path / "base")
    model = get_peft_model(base, LoraConfig(r=8, target_modules="all-linear", init_lora_weights=False))
    model.save_pretrained(tmp_path / "adapter", save_embedding_layers=False)
    export(tmp_path / "adapter", out, "--lora", "merge", "--model-folder", "--base", tmp_path / "base")

    torch.testing.assert_close(load_model(out).state_dict(), model.merge_and_unload().state_dict(), **LAST_BITS)
