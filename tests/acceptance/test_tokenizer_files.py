"""The run's tokenizer and chat template are the ones that load, whatever the base's folder holds."""

import json

import pytest
from program import export
from tokenizers import Tokenizer
from tokenizers.models import WordLevel
from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaConfig, PreTrainedTokenizerFast, ProcessorMixin

FORMS = ["chat_template.jinja", "chat_template.json", "tokenizer_config.json"]


def save_tokenizer(folder, **special):
    words = Tokenizer(WordLevel({"a": 0, "b": 1, "c": 2}, unk_token="a"))
    PreTrainedTokenizerFast(tokenizer_object=words, **special).save_pretrained(folder)


def save_template(folder, form, text):
    file = folder / form
    others = json.loads(file.read_text()) if file.exists() else {}
    file.write_text(text if form.endswith("jinja") else json.dumps({**others, "chat_template": text}))


def processors_template(folder):
    return ProcessorMixin.get_processor_dict(folder)[0]["chat_template"]


@pytest.fixture
def run(tmp_path):
    config = LlamaConfig(vocab_size=4, hidden_size=4, intermediate_size=4, num_hidden_layers=1, num_attention_heads=1)
    AutoModelForCausalLM.from_config(config).save_pretrained(tmp_path / "run")
    return tmp_path / "run"


@pytest.fixture
def base(tmp_path):
    save_tokenizer(tmp_path / "base", eos_token="b")
    (tmp_path / "base/processor_config.json").write_text("{}")
    return tmp_path / "base"


@pytest.mark.parametrize("bases", FORMS)
@pytest.mark.parametrize("trained", FORMS)
def test_the_trained_template_wins_in_any_form(trained, bases, run, base, out):
    save_tokenizer(run)
    save_template(run, trained, "trained")
    save_template(base, bases, "the base's")
    export(run, out, "--model-folder", "--base", base)

    assert AutoTokenizer.from_pretrained(out).chat_template == "trained"
    assert processors_template(out) == "trained"


def test_an_unchanged_template_leaves_the_processor_its_own(run, base, out):
    save_tokenizer(run)
    for folder in (run, base):
        save_template(folder, "tokenizer_config.json", "for text")
    save_template(base, "chat_template.json", "for images")
    export(run, out, "--model-folder", "--base", base)

    assert AutoTokenizer.from_pretrained(out).chat_template == "for text"
    assert processors_template(out) == "for images"


def test_the_bases_tokenizer_is_not_mixed_in(run, base, out):
    save_tokenizer(run, eos_token="c")
    (base / "special_tokens_map.json").write_text('{"eos_token": "b"}')
    (base / "added_tokens.json").write_text('{"stale": 3}')
    export(run, out, "--model-folder", "--base", base)

    tokenizer = AutoTokenizer.from_pretrained(out)
    assert (tokenizer.eos_token, len(tokenizer)) == ("c", 3)
