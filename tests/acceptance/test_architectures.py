"""A model folder has what save_pretrained writes, whatever the architecture calls its tensors in memory."""

import json

import pytest
import torch
import transformers
from judge import assert_same_bits, load_export
from models import logits
from program import export, run

TEXT = {
    "vocab_size": 32,
    "hidden_size": 16,
    "intermediate_size": 12,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
MIXTURE = TEXT | {"num_experts": 3, "num_experts_per_tok": 2, "moe_intermediate_size": 6}
VISION = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "patch_size": 2}
T5 = {"vocab_size": 32, "d_model": 16, "d_kv": 8, "d_ff": 12, "num_layers": 2, "num_heads": 2}


def llava(text, vision):
    return {"text_config": text, "vision_config": VISION | {"model_type": vision, "image_size": 4}}


MODELS = {
    "mixtral": ("MixtralForCausalLM", TEXT | {"num_local_experts": 3}),
    "one-expert": ("MixtralForCausalLM", TEXT | {"num_local_experts": 1, "num_experts_per_tok": 1}),
    "eleven-experts": ("Qwen3MoeForCausalLM", MIXTURE | {"num_experts": 11, "mlp_only_layers": [0]}),
    "bare-mixture": ("Qwen3MoeModel", MIXTURE),
    "mixture-classifier": ("MixtralForSequenceClassification", TEXT | {"num_local_experts": 3, "num_labels": 3}),
    "gpt-neox": ("GPTNeoXForCausalLM", TEXT),
    "bert": ("BertForMaskedLM", TEXT),
    "t5": ("T5ForConditionalGeneration", T5),
    "tied-llama": ("LlamaForCausalLM", TEXT | {"tie_word_embeddings": True}),
}


def make(name, settings):
    kind = getattr(transformers, name)
    model = kind(kind.config_class(**settings)).eval()
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.2)
    return model


def save_run(model, folder, wrap=lambda weights: weights, **changes):
    """As a training loop would: the names in memory, and a config that does not name the class."""
    model.config.save_pretrained(folder)
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | changes))
    torch.save(wrap(model.state_dict()), folder / "pytorch_model.bin")
    return folder


def under(prefix, weights):
    return {f"{prefix}.{name}": tensor for name, tensor in weights.items()}


def assert_loads_as(model, folder):
    loaded, report = type(model).from_pretrained(folder, output_loading_info=True)
    assert not any(report.values()), report
    assert_same_bits(loaded.state_dict(), model.state_dict())


@pytest.mark.parametrize("kind", MODELS)
def test_a_folder_holds_what_save_pretrained_writes(kind, tmp_path, out):
    model = make(*MODELS[kind])
    export(save_run(model, tmp_path / "run"), out, "--model-folder", "--max-shard-size", "5KB")

    model.save_pretrained(tmp_path / "theirs")
    assert_same_bits(load_export(out), load_export(tmp_path / "theirs"))
    assert json.loads((out / "config.json").read_text())["architectures"] == [type(model).__name__]
    assert_loads_as(model, out)


@pytest.mark.parametrize("vision", ["clip_vision_model", "siglip_vision_model"])
@pytest.mark.parametrize("text", [TEXT | {"model_type": "llama"}, MIXTURE | {"model_type": "qwen3_moe"}], ids=len)
def test_the_parts_that_a_config_chooses_bring_their_own_names(text, vision, tmp_path, out):
    model = make("LlavaForConditionalGeneration", llava(text, vision))
    export(save_run(model, tmp_path / "run"), out, "--model-folder")

    assert_loads_as(model, out)
    assert not [name for name in load_export(out) if name.startswith("model.") or "gate_up_proj" in name]


@pytest.mark.parametrize("is_tied", [False, True])
@pytest.mark.parametrize(("text", "vision"), [("llama", "clip_vision_model"), ("qwen2", "siglip_vision_model")])
def test_a_tower_that_save_pretrained_misspells_gets_its_published_names(text, vision, is_tied, tmp_path, out):
    """transformers 5 leaves `vision_model` out of them, unless it loaded the model from a folder that had it."""
    settings = llava(TEXT | {"model_type": text}, vision) | {"tie_word_embeddings": is_tied}
    model = make("LlavaForConditionalGeneration", settings)
    model.save_pretrained(tmp_path / "saved")
    export(tmp_path / "saved", out, "--model-folder")
    assert json.loads((out / "config.json").read_text())["architectures"] == ["LlavaForConditionalGeneration"]
    assert "vision_tower.vision_model.post_layernorm.weight" in load_export(out)
    assert_loads_as(model, out)
    run("diff", tmp_path / "saved", out)


@pytest.mark.parametrize("text", ["qwen2", "llama"])
def test_a_language_model_that_save_pretrained_misspells_gets_its_published_names(text, tmp_path, out):
    audio = {"d_model": 8, "encoder_layers": 1, "encoder_attention_heads": 2, "encoder_ffn_dim": 8}
    model = make(
        "Qwen2AudioForConditionalGeneration", {"text_config": TEXT | {"model_type": text}, "audio_config": audio}
    )
    model.save_pretrained(tmp_path / "saved")
    export(tmp_path / "saved", out, "--model-folder")
    assert "language_model.model.norm.weight" in load_export(out)
    assert_loads_as(model, out)


def test_published_names_are_not_published_again(tmp_path, out):
    model = make("LlavaModel", llava(TEXT | {"model_type": "qwen2"}, "clip_vision_model"))
    export(save_run(model, tmp_path / "run"), tmp_path / "once", "--model-folder")
    export(tmp_path / "once", out, "--model-folder")
    assert_same_bits(load_export(out), load_export(tmp_path / "once"))


def test_a_model_with_a_head_is_never_taken_for_a_bare_one(tmp_path, out):
    """Its outer modules have their published names, as the bare model's do, but its experts are still fused."""

    def half_published(name):
        return name.removeprefix("model.").replace("language_model", "language_model.model", 1)

    def save_half_published(weights):
        weights["language_model.lm_head.weight"] = weights.pop("lm_head.weight")
        return {name if "lm_head" in name else half_published(name): tensor for name, tensor in weights.items()}

    model = make("LlavaForConditionalGeneration", llava(MIXTURE | {"model_type": "qwen3_moe"}, "clip_vision_model"))
    source = save_run(model, tmp_path / "run", save_half_published, architectures=[type(model).__name__])
    export(source, out, "--model-folder")
    assert json.loads((out / "config.json").read_text())["architectures"] == [type(model).__name__]
    assert_loads_as(model, out)


def test_diff_matches_tensors_across_both_spellings(tmp_path):
    model = make(*MODELS["mixtral"])
    live = save_run(model, tmp_path / "run")
    model.save_pretrained(tmp_path / "same")
    with torch.no_grad():
        model.model.layers[1].mlp.experts.down_proj[2, 0, 0] += 1
    model.save_pretrained(tmp_path / "changed")

    run("diff", live, tmp_path / "same")
    run("diff", tmp_path / "same", live)
    assert "layers.1." in run("diff", live, tmp_path / "changed", status=1).stdout


@pytest.mark.parametrize("prefix", ["policy", "llm", "model", "agent.actor"])
def test_a_model_is_found_inside_its_wrapper(prefix, tmp_path, out):
    model = make(*MODELS["mixtral"])
    export(save_run(model, tmp_path / "run", lambda weights: under(prefix, weights)), out, "--model-folder")

    torch.testing.assert_close(logits(type(model).from_pretrained(out)), logits(model))


def test_of_two_models_the_user_chooses(tmp_path, out):
    student, teacher = make(*MODELS["tied-llama"]), make(*MODELS["tied-llama"])
    folder = save_run(
        student, tmp_path / "run", lambda own: under("student", own) | under("teacher", teacher.state_dict())
    )

    refusal = export(folder, out, "--model-folder", status=1).stderr
    assert "student" in refusal and "teacher" in refusal and "--model" in refusal
    assert not out.exists()
    export(folder, out, "--model-folder", "--model", "teacher")
    assert_loads_as(teacher, out)


UNKNOWN = {"model_type": "newer", "architectures": ["NewerForCausalLM"]}


def test_an_unknown_architecture_keeps_its_names_and_all_its_parts(tmp_path, out):
    model = make("LlavaForConditionalGeneration", llava(TEXT | {"model_type": "llama"}, "clip_vision_model"))
    said = export(save_run(model, tmp_path / "run", **UNKNOWN), out, "--model-folder")

    assert_same_bits(load_export(out), model.state_dict())
    assert "NewerForCausalLM" in said.stdout + said.stderr


def test_an_unknown_architecture_keeps_a_part_that_looks_like_a_model(tmp_path, out):
    model = make("LlamaForCausalLM", TEXT)
    weights = model.state_dict() | under("retriever", make("BertModel", TEXT).state_dict())
    export(save_run(model, tmp_path / "run", lambda _: weights, **UNKNOWN), out, "--model-folder")

    assert_same_bits(load_export(out), weights)


def test_an_unknown_architecture_in_a_wrapper_is_not_guessed_at(tmp_path, out):
    model = make("LlamaForCausalLM", TEXT)
    folder = save_run(model, tmp_path / "run", lambda weights: under("policy", weights), **UNKNOWN)

    assert "policy" in export(folder, out, "--model-folder", status=1).stderr
    export(folder, out, "--model-folder", "--model", "policy")
    assert_same_bits(load_export(out), model.state_dict())


@pytest.mark.parametrize("change", [{"num_hidden_layers": 3}, {"num_hidden_layers": 1}, {"vocab_size": 40}], ids=str)
def test_a_config_of_another_size_is_refused(change, tmp_path, out):
    folder = save_run(make("LlamaForCausalLM", TEXT), tmp_path / "run", **change)

    assert next(iter(change)) in export(folder, out, "--model-folder", status=1).stderr
    assert not out.exists()


@pytest.mark.parametrize(
    "change", [{"num_local_experts": 4}, {"num_local_experts": 2}, {"intermediate_size": 10}], ids=str
)
def test_a_base_is_held_against_the_folder(change, tmp_path, out):
    name, settings = MODELS["mixtral"]
    folder = save_run(make(name, settings), tmp_path / "run")
    make(name, settings).save_pretrained(tmp_path / "right")
    make(name, settings | change).save_pretrained(tmp_path / "wrong")

    assert "block_sparse_moe" in export(folder, out, "--model-folder", "--base", tmp_path / "wrong", status=1).stderr
    assert not out.exists()
    export(folder, out, "--model-folder", "--base", tmp_path / "right")


def test_a_module_that_only_some_configs_have_is_no_stranger(tmp_path, out):
    model = make("OPTForCausalLM", TEXT | {"ffn_dim": 12, "word_embed_proj_dim": 8})
    said = export(save_run(model, tmp_path / "run"), out, "--model-folder")

    assert "warning" not in said.stderr
    assert_loads_as(model, out)


def test_what_the_model_keeps_in_fp32_stays_so(tmp_path, out):
    model = make(*MODELS["t5"])
    export(save_run(model, tmp_path / "run"), out, "--model-folder", "--dtype", "fp16")

    model.save_pretrained(tmp_path / "theirs")
    theirs = type(model).from_pretrained(tmp_path / "theirs", dtype=torch.float16).state_dict()
    ours = load_export(out)
    assert {tensor.dtype for tensor in ours.values()} == {torch.float16, torch.float32}
    assert_same_bits(ours, {name: theirs[name] for name in ours})


def test_the_config_gains_the_keys_of_transformers_4_and_means_the_same(tmp_path, out):
    rope = {"rope_type": "linear", "factor": 2.0, "rope_theta": 500.0}
    model = make("LlamaForCausalLM", TEXT | {"rope_parameters": rope})
    export(save_run(model, tmp_path / "run"), out, "--model-folder")

    config = json.loads((out / "config.json").read_text())
    assert (config["rope_theta"], config["rope_scaling"]) == (500.0, {"rope_type": "linear", "factor": 2.0})
    torch.testing.assert_close(logits(type(model).from_pretrained(out)), logits(model))


SPEECH = {
    **TEXT,
    "conv_dim": (8, 8),
    "conv_stride": (2, 2),
    "conv_kernel": (3, 3),
    "num_conv_pos_embedding_groups": 2,
    "codevector_dim": 8,
}
OTHER_HEADS = [
    ("BertForMaskedLM", "BertForTokenClassification", TEXT, {"num_labels": 3}),
    ("BertForPreTraining", "BertForSequenceClassification", TEXT, {"num_labels": 3}),
    ("Qwen2ForCausalLM", "Qwen2ForTokenClassification", TEXT, {"num_labels": 3}),
    ("Qwen2ForCausalLM", "Qwen2ForSequenceClassification", TEXT, {"num_labels": 3}),
    ("RobertaForMaskedLM", "RobertaForTokenClassification", TEXT, {}),
    ("RobertaModel", "RobertaForMaskedLM", TEXT, {}),
    ("RobertaForMaskedLM", "RobertaForQuestionAnswering", TEXT, {}),
    ("Wav2Vec2ForPreTraining", "Wav2Vec2ForCTC", SPEECH, {"vocab_size": 40}),
]


def save_weights(weights, file):
    torch.save(weights, file)
    return file


@pytest.mark.parametrize(("based_on", "name", "settings", "changes"), OTHER_HEADS, ids=lambda x: str(x)[:30])
def test_the_config_names_the_class_that_was_trained(based_on, name, settings, changes, tmp_path, out):
    make(based_on, settings).save_pretrained(tmp_path / "base")
    model = make(name, settings | changes)
    said = export(
        save_weights(model.state_dict(), tmp_path / "run.bin"), out, "--model-folder", "--base", tmp_path / "base"
    )

    assert json.loads((out / "config.json").read_text())["architectures"] == [name]
    assert "warning" not in said.stderr
    assert_loads_as(model, out)


def test_two_classes_with_the_same_tensors_are_both_named(tmp_path, out):
    said = export(save_run(make("ModernBertForTokenClassification", TEXT), tmp_path / "run"), out, "--model-folder")

    assert all(word in said.stderr for word in ("warning", "ForTokenClassification", "ForSequenceClassification"))


def test_a_class_that_the_table_lacks_is_no_wrapper_of_its_bare_model(tmp_path, out):
    model = make("Wav2Vec2ForSequenceClassification", SPEECH)
    export(save_run(model, tmp_path / "run", architectures=[type(model).__name__]), out, "--model-folder")

    assert_same_bits(load_export(out), model.state_dict())


def test_a_bare_model_under_a_head_of_the_users_own(tmp_path, out):
    model = make("LlamaModel", TEXT)
    head = {"value_head.weight": torch.randn(1, 16)}
    folder = save_run(
        model, tmp_path / "run", lambda own: under("model", own) | head, architectures=["LlamaForCausalLM"]
    )

    assert "choose the model 'model'" in export(folder, out, "--model-folder", status=1).stderr
    export(folder, out, "--model-folder", "--model", "model")
    assert_same_bits(load_export(out), model.state_dict() | head)
    assert json.loads((out / "config.json").read_text())["architectures"] == ["LlamaModel"]


def test_an_encoder_and_a_decoder_are_parts_of_one_model(tmp_path, out):
    parts = transformers.ViTConfig(**VISION, image_size=4), transformers.GPT2Config(n_embd=8, n_layer=1, n_head=2)
    model = transformers.VisionEncoderDecoderModel(
        transformers.VisionEncoderDecoderConfig.from_encoder_decoder_configs(*parts)
    )
    export(save_run(model, tmp_path / "run"), out, "--model-folder")

    assert_loads_as(model, out)


def test_a_base_in_shards_of_a_variant_is_a_witness_too(tmp_path, out):
    make("LlamaForCausalLM", TEXT).save_pretrained(tmp_path / "base", variant="fp16", max_shard_size="5KB")
    source = save_weights(make("Qwen3ForCausalLM", TEXT).state_dict(), tmp_path / "run.bin")

    assert "q_norm" in export(source, out, "--model-folder", "--base", tmp_path / "base", status=1).stderr


def test_a_base_that_cannot_be_read_is_not_passed_over_in_silence(tmp_path, out):
    model = make("LlamaForCausalLM", TEXT)
    model.save_pretrained(tmp_path / "base")
    (tmp_path / "base/model.safetensors").write_bytes(b"cut short")
    said = export(save_run(model, tmp_path / "run"), out, "--model-folder", "--base", tmp_path / "base")

    assert "not held against them" in said.stderr


def test_an_untrained_variant_in_the_folder_is_named(tmp_path, out):
    model = make("LlamaForCausalLM", TEXT)
    model.save_pretrained(out, variant="fp16")
    said = export(save_run(model, tmp_path / "run"), out, "--model-folder", "--overwrite")

    assert "model.fp16.safetensors" in said.stderr


def test_an_average_that_is_left_out_is_named(tmp_path, out):
    model = make("LlamaForCausalLM", TEXT)
    average = make("LlamaForCausalLM", TEXT).state_dict()
    said = export(save_run(model, tmp_path / "run", lambda own: {"model": own, "ema": average}), out, "--model-folder")

    assert "under ema, which this export leaves out" in said.stderr
    assert_loads_as(model, out)


def test_diff_finds_a_tied_head_that_is_published_under_another_name(tmp_path, out):
    folder = save_run(make("GPTNeoXForCausalLM", TEXT | {"tie_word_embeddings": True}), tmp_path / "run")
    export(folder, out, "--model-folder")

    run("diff", folder, out)
    run("diff", out, folder)


def test_diff_knows_the_live_names_of_transformers_4(tmp_path, out):
    def as_in_4(weights):
        return {name.replace("vision_tower.", "vision_tower.vision_model."): value for name, value in weights.items()}

    model = make("LlavaForConditionalGeneration", llava(TEXT | {"model_type": "qwen2"}, "siglip_vision_model"))
    folder = save_run(model, tmp_path / "run", as_in_4)
    export(folder, out, "--model-folder")

    assert_loads_as(model, out)
    run("diff", folder, out)
