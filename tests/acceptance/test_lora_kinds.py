"""Whatever PEFT was asked to train, the export computes the live model's logits."""

import copy
import json
import shutil

import peft
import pytest
import torch
from judge import load
from lora_runs import LLAMA, SIZES, TOKENS, Run
from peft import IA3Config, LoraConfig, get_peft_model, inject_adapter_in_model, set_peft_model_state_dict
from program import export
from safetensors import safe_open
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForMaskedLM, AutoModelForSeq2SeqLM

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:peft")

TIED = {**LLAMA, "tie_word_embeddings": True}
GPT2 = {"model_type": "gpt2", "n_embd": 8, "n_layer": 1, "n_head": 2, "tie_word_embeddings": False}
EXPERTS = {**SIZES, "num_key_value_heads": 2, "num_local_experts": 3, "num_experts_per_tok": 2}
MIXTRAL = {"model_type": "mixtral", **EXPERTS}
SQUARE_GPT_OSS = {"model_type": "gpt_oss", **EXPERTS, "intermediate_size": 8, "head_dim": 4}
FUSED = ["experts.gate_up_proj", "experts.down_proj"]


KINDS = {
    "tokens": (LLAMA, {"trainable_token_indices": [7, 3]}),
    "tied-tokens": (TIED, {"trainable_token_indices": [7, 3]}),
    "tokens-of-both-ends": (LLAMA, {"trainable_token_indices": {"embed_tokens": [1, 2], "lm_head": [9]}}),
    "tied-tokens-by-name": (TIED, {"trainable_token_indices": {"embed_tokens": [1, 2]}}),
    "tokens-of-a-tied-head": (TIED, {"trainable_token_indices": {"lm_head": [1, 2]}}),
    "experts": (MIXTRAL, {"target_parameters": FUSED}),
    "experts-of-two-ranks": (MIXTRAL, {"target_parameters": FUSED, "rank_pattern": {"down_proj": 3}}),
    "square-experts": (SQUARE_GPT_OSS, {"target_modules": [], "target_parameters": FUSED}),
    "a-plain-parameter": (LLAMA, {"target_parameters": ["o_proj.weight"]}),
    "conv1d-and-linear": (GPT2, {"target_modules": ["attn.c_proj", "lm_head"]}),
    "added": (LLAMA, {"tokens": 14}),
    "added-and-tied": (TIED, {"tokens": 14}),
    "added-and-adapted": (TIED, {"tokens": 14, "target_modules": ["embed_tokens", "lm_head"]}),
    "added-and-replaced": (LLAMA, {"tokens": 14, "modules_to_save": ["embed_tokens", "lm_head"]}),
    "added-and-half-replaced": (TIED, {"tokens": 14, "modules_to_save": ["lm_head"]}),
    "added-and-trained": (TIED, {"tokens": 14, "trainable_token_indices": [11, 13]}),
    "removed": (TIED, {"tokens": 9, "target_modules": ["embed_tokens"]}),
}


@pytest.mark.parametrize("kind", KINDS)
def test_both_modes_compute_what_was_trained(kind, tmp_path, out):
    model, lora = KINDS[kind]
    run = Run(tmp_path, model, **lora)
    run.assert_merges(run.live, out)
    run.assert_merges(run.adapter, out)
    run.assert_extracts(run.live, tmp_path / "extracted", "--base", run.base)

    run.keep_only_trained()
    shutil.copy(run.adapter / "adapter_model.safetensors", run.live.parent)
    run.assert_merges(run.live, out)
    run.assert_extracts(run.live, tmp_path / "rescued")


def test_biases_that_pefts_own_file_loses(tmp_path, out):
    run = Run(tmp_path, {**LLAMA, "attention_bias": True}, bias="lora_only")
    run.keep_only_trained()
    run.assert_merges(run.live, out)
    run.assert_extracts(run.live, tmp_path / "extracted")


@pytest.mark.parametrize("frozen", ["layers.0.", "lora_A"])
def test_frozen_factors_come_from_the_trainers_file(frozen, tmp_path, out):
    run = Run(tmp_path, LLAMA)
    for name, parameter in run.model.named_parameters():
        parameter.requires_grad &= frozen not in name
    run.keep_only_trained()
    said = run.merge(run.live, out, status=1 if frozen == "lora_A" else 0).stderr
    assert "layers.0.self_attn.q_proj" in said

    shutil.copy(run.adapter / "adapter_model.safetensors", run.live.parent)
    assert "warning" not in run.assert_merges(run.live, out).stderr
    run.assert_extracts(run.live, tmp_path / "extracted")


def test_the_statistics_of_a_frozen_batch_norm_go_beside_the_adapter(tmp_path, out):
    base = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.BatchNorm1d(4))
    model = get_peft_model(copy.deepcopy(base), LoraConfig(r=2, target_modules=["0"], init_lora_weights=False))
    inputs = torch.randn(5, 3) + 2
    model(inputs)
    torch.save(model.state_dict(), tmp_path / "live.bin")
    done = export(tmp_path / "live.bin", out, "--lora", "adapter", "--lora-alpha", 8)

    variables = {"peft": peft, "torch": torch, "base_model": base}
    exec(done.stdout.partition("Load it with:\n")[2].strip(), variables)
    torch.testing.assert_close(variables["model"].eval()(inputs), model.eval()(inputs))


def test_experts_merge_across_the_ends_of_pieces(tmp_path, out):
    sizes = {"hidden_size": 260, "intermediate_size": 550, "num_hidden_layers": 1}
    run = Run(tmp_path, {**MIXTRAL, **sizes}, target_parameters=FUSED)
    export(run.live, out, "--lora", "merge")

    wanted = run.model.merge_and_unload().state_dict()
    torch.testing.assert_close(load(out / "model.safetensors"), dict(wanted))


def test_a_smaller_vocabulary_keeps_the_bases_first_rows(tmp_path, out):
    run = Run(tmp_path, LLAMA, tokens=9, target_modules=["embed_tokens"])
    run.keep_only_trained()
    run.assert_merges(run.live, out)


@pytest.mark.parametrize("mode", ["merge", "adapter"])
@pytest.mark.parametrize(
    "lora",
    [{}, {"target_modules": ["lm_head"]}, {"modules_to_save": ["lm_head"]}, {"trainable_token_indices": [13]}],
    ids=str,
)
def test_rows_that_were_saved_nowhere_are_no_fault_of_the_base(lora, mode, tmp_path, out):
    run = Run(tmp_path, LLAMA, tokens=14, **lora)
    run.keep_only_trained()
    if not lora:
        (run.live.parent / "tokenizer.json").write_text('{"added_tokens": [{"id": 13}], "model": {}}')

    said = export(run.live, out, "--lora", mode, "--base", run.base, status=1).stderr
    assert "added tokens" in said and "embed_tokens" in said and "trained on" not in said
    assert not out.exists()


def test_added_rows_that_were_all_trained_need_no_saving(tmp_path, out):
    run = Run(tmp_path, TIED, tokens=13, trainable_token_indices=[12, 2, 11])
    run.keep_only_trained()
    run.assert_merges(run.live, out)
    run.assert_extracts(run.live, tmp_path / "extracted", "--base", run.base)


def test_an_untied_head_needs_its_own_added_rows(tmp_path, out):
    run = Run(tmp_path, LLAMA, tokens=13, trainable_token_indices=[11, 12])
    run.keep_only_trained()
    said = export(run.live, out, "--lora", "merge", "--base", run.base, status=1).stderr
    assert "lm_head.weight" in said and "embed_tokens" not in said


def test_added_tokens_lengthen_the_bias_of_the_logits(tmp_path, out):
    bart = {"model_type": "bart", "d_model": 8, "encoder_layers": 1, "decoder_layers": 1}
    heads = {"encoder_attention_heads": 2, "decoder_attention_heads": 2}
    run = Run(tmp_path, {**bart, **heads}, AutoModelForSeq2SeqLM, tokens=14)
    run.assert_merges(run.adapter, out)


def test_a_head_with_trained_tokens_loses_the_bias_that_peft_ignored(tmp_path, out):
    bert = {"model_type": "bert", **SIZES}
    run = Run(tmp_path, bert, AutoModelForMaskedLM, target_modules=["query"], trainable_token_indices=[3])
    assert "ignores" in run.assert_merges(run.adapter, out).stderr
    run.assert_merges(run.live, out)


def test_a_tie_that_peft_was_asked_to_keep_is_kept(tmp_path, out):
    run = Run(tmp_path, TIED, modules_to_save=["embed_tokens"], ensure_weight_tying=True)
    run.keep_only_trained()
    run.assert_merges(run.live, out)
    assert "lm_head.weight" not in load(out / "model.safetensors")


def test_a_merge_takes_the_model_that_has_the_adapter(tmp_path, out):
    run = Run(tmp_path, LLAMA)
    torch.save(torch.nn.ModuleDict({"model": run.model, "reference": run.fresh_base()}).state_dict(), run.live)
    assert "reference" in run.assert_merges(run.live, out).stderr


def test_a_tie_holds_where_the_base_does_not_show_it(tmp_path, out):
    run = Run(tmp_path, TIED, target_modules=["embed_tokens"])
    shutil.move(run.base / "config.json", run.adapter)
    run.assert_merges(run.adapter, out)


def test_an_unknown_class_that_may_tie_its_head_is_refused(tmp_path, out):
    run = Run(tmp_path, TIED, target_modules=["embed_tokens"])
    (run.base / "config.json").write_text('{"model_type": "own", "architectures": ["OwnForCausalLM"]}')
    said = export(run.adapter, out, "--lora", "merge", "--model-folder", "--base", run.base, status=1).stderr
    assert "tie_word_embeddings" in said


def test_a_named_adapter_has_its_config_in_its_own_folder(tmp_path, out):
    run = Run(tmp_path, LLAMA, name="mine")
    (run.live.parent / "adapter_config.json").write_text('{"r": 2, "lora_alpha": 1}')  # another adapter's
    run.assert_merges(run.live, out)
    run.assert_extracts(run.live, tmp_path / "extracted")


@pytest.mark.parametrize(
    "lora",
    [
        {"target_modules": ["q_proj", "embed_tokens"]},
        {"target_modules": ["q_proj", "v_proj"], "layers_to_transform": [1], "rank_pattern": {"v_proj": 3}},
        {"modules_to_save": ["lm_head", "layers.0.mlp"]},
        {"use_dora": True},
        {"lora_bias": True},
    ],
    ids=str,
)
def test_a_config_follows_from_the_tensors_and_alpha(lora, tmp_path, out):
    run = Run(tmp_path, {**LLAMA, "attention_bias": True}, **lora)
    (run.live.parent / "adapter_config.json").unlink()

    assert "--lora-alpha" in export(run.live, out, "--lora", "adapter", status=1).stderr
    run.assert_extracts(run.live, tmp_path / "extracted", "--lora-alpha", 6)
    if not {"use_dora", "lora_bias"} & lora.keys():
        run.assert_merges(run.live, out, "--lora-alpha", 6)


@pytest.mark.parametrize("kind", ["tokens", "experts"])
def test_no_alpha_is_asked_for_where_it_would_not_do(kind, tmp_path, out):
    run = Run(tmp_path, KINDS[kind][0], **KINDS[kind][1])
    (run.live.parent / "adapter_config.json").unlink()

    for alpha in ([], ["--lora-alpha", 6]):
        said = export(run.live, out, "--lora", "adapter", *alpha, status=1).stderr
        assert "adapter_config.json" in said and "--lora-alpha" not in said


@pytest.mark.parametrize("kind, modes", [("usual", {"merge", "adapter"}), ("dora", {"adapter"}), ("several", set())])
def test_a_refusal_recommends_only_the_modes_that_work(kind, modes, tmp_path, out):
    run = Run(tmp_path, LLAMA, use_dora=kind == "dora")
    if kind == "several":
        run.model.add_adapter("second", LoraConfig(target_modules=["v_proj"]))
        torch.save(run.model.state_dict(), run.live)
    folder = ["--model-folder", "--base", run.base]

    said = export(run.live, out, *folder, status=1).stderr
    for mode in ("merge", "adapter"):
        assert (f"--lora {mode}" in said) == (mode in modes)
        export(run.live, tmp_path / f"by-{mode}", *folder, "--lora", mode, status=0 if mode in modes else 1)
    export(run.live, out)


def test_another_kind_of_adapter_makes_no_model_folder(tmp_path, out):
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(**LLAMA, vocab_size=TOKENS))
    model.config.save_pretrained(tmp_path / "run")
    torch.save(inject_adapter_in_model(IA3Config(), model).state_dict(), tmp_path / "run/live.bin")

    assert "another kind" in export(tmp_path / "run/live.bin", out, "--model-folder", status=1).stderr


def test_a_base_with_other_weights_is_refused(tmp_path, out):
    run, other = Run(tmp_path / "run", LLAMA), Run(tmp_path / "other", LLAMA)
    assert "other values" in export(run.live, out, "--lora", "merge", "--base", other.base, status=1).stderr

    torch.save({name: t.bfloat16() for name, t in run.model.state_dict().items()}, run.live)
    export(run.live, out, "--lora", "merge", "--base", run.base)


def test_convolutions_merge_as_peft_merges_them(tmp_path, out):
    layers = torch.nn.Sequential(torch.nn.Conv2d(3, 5, 3), torch.nn.Conv2d(5, 5, 1))
    model = get_peft_model(layers, LoraConfig(r=2, target_modules=["0", "1"], init_lora_weights=False))
    model.peft_config["default"].save_pretrained(tmp_path / "run")
    torch.save(model.state_dict(), tmp_path / "run/live.bin")
    export(tmp_path / "run/live.bin", out, "--lora", "merge")

    torch.testing.assert_close(load(out / "model.safetensors"), dict(model.merge_and_unload().state_dict()))


def test_a_pipelines_adapter_carries_its_alpha(tmp_path, out):
    """diffusers hands the header's keys under the component's name to PEFT, as this does."""
    run = Run(tmp_path, LLAMA, target_modules=["q_proj", "v_proj"], rank_pattern={"v_proj": 3})
    (tmp_path / "denoiser").mkdir()
    config = {"_class_name": "FluxTransformer2DModel", "_diffusers_version": "0.35.2"}
    (tmp_path / "denoiser/config.json").write_text(json.dumps(config))
    export(run.live, out, "--lora", "adapter", "--base", tmp_path / "denoiser")

    with safe_open(out / "pytorch_lora_weights.safetensors", "pt") as file:
        settings = json.loads(file.metadata()["lora_adapter_metadata"])
    model = get_peft_model(run.fresh_base(), LoraConfig(**under("transformer.", settings)))
    tensors = under("transformer.", load(out / "pytorch_lora_weights.safetensors"))
    set_peft_model_state_dict(model, {f"base_model.model.{name}": t for name, t in tensors.items()})
    run.assert_same_logits(model.eval())


def under(prefix, table):
    assert all(name.startswith(prefix) for name in table)
    return {name.removeprefix(prefix): value for name, value in table.items()}
