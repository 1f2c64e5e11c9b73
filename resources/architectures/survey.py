"""Builds transformers' classes without weights. As a script, it writes what version 4 saves to the given file."""

import inspect
import json
import re
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.models.auto import modeling_auto

TASKS = [
    "CAUSAL_LM",
    "IMAGE_TEXT_TO_TEXT",
    "MULTIMODAL_LM",
    "VISION_2_SEQ",
    "SEQ_TO_SEQ_CAUSAL_LM",
    "SPEECH_SEQ_2_SEQ",
    "MASKED_LM",
    "SEQUENCE_CLASSIFICATION",
    "TOKEN_CLASSIFICATION",
    "QUESTION_ANSWERING",
    "PRETRAINING",
    "CTC",
    "IMAGE_CLASSIFICATION",
    "OBJECT_DETECTION",
    "ZERO_SHOT_IMAGE_CLASSIFICATION",
]

# What the default configs of these types lack to be built.
NEEDED: dict[str, dict[str, Any]] = {
    "dots1": {"n_routed_experts": 4, "n_shared_experts": 1, "num_experts_per_tok": 2},
    "esm": {"vocab_size": 33, "pad_token_id": 1},
    "aya_vision": {"vision_config": {"model_type": "siglip_vision_model"}},
    "granitemoehybrid": {"num_hidden_layers": 2, "layer_types": ["mamba", "attention"], "num_local_experts": 4},
    "hunyuan_v1_dense": {"head_dim": 128},
    "hunyuan_v1_moe": {"head_dim": 128},
    "idefics3": {"text_config": {"model_type": "llama"}},
    "lfm2_moe": {"num_hidden_layers": 4, "layer_types": ["conv", "full_attention"] * 2},
    "ministral": {"head_dim": 128},
    "nemotron": {"num_key_value_heads": 8},
    "smolvlm": {"text_config": {"model_type": "llama"}},
}


def generalised(name: str) -> str:
    """With # for each number."""
    return ".".join("#" if part.isdigit() else part for part in name.split("."))


def class_names() -> list[str]:
    """Those of the tasks above, and the bare models."""
    mappings = [getattr(modeling_auto, f"MODEL_FOR_{task}_MAPPING_NAMES", {}) for task in TASKS]
    found = [names for mapping in [*mappings, modeling_auto.MODEL_MAPPING_NAMES] for names in mapping.values()]
    return list(dict.fromkeys(name for names in found for name in ([names] if isinstance(names, str) else names)))


def build(name: str, **settings: Any) -> Any:
    kind = getattr(transformers, name)
    config = kind.config_class(**{**NEEDED.get(kind.config_class.model_type, {}), **settings})
    text = config.get_text_config()
    for part in (config, text):
        if hasattr(part, "tie_word_embeddings"):
            part.tie_word_embeddings = True
    for key in ("num_experts", "n_routed_experts", "num_local_experts"):  # hundreds take minutes
        if isinstance(getattr(text, key, None), int) and getattr(text, key) > 16:
            setattr(text, key, 16)
    if config.model_type.startswith(("mllama", "qwen3_vl")) and not text.rope_scaling:
        text.rope_scaling = {"rope_type": "default"}
    with torch.device("meta"):
        return kind(config)


def models(names: list[str]) -> Iterator[tuple[str, Any]]:
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity(transformers.logging.CRITICAL)
    transformers.PreTrainedModel.initialize_weights = lambda model: None
    for name in names or class_names():
        try:
            model = build(name)
        except Exception as error:  # it needs another library, or has no default config
            print(f"Left out {name}: {type(error).__name__}", file=sys.stderr)
        else:
            yield name, model


def default_configs() -> Iterator[tuple[Any, dict[str, Any]]]:
    """Each with what it saves."""
    for model_type in transformers.CONFIG_MAPPING.keys():
        try:
            config = transformers.CONFIG_MAPPING[model_type]()
            saved = json.loads(config.to_json_string())
        except Exception:  # it has no default
            continue
        yield config, saved


def saved_name(model: Any, name: str) -> str:
    for published, live in (getattr(model, "_checkpoint_conversion_mapping", None) or {}).items():
        renamed, count = re.subn(live, re.sub(r"\(.*\)", "", published.lstrip("^")), name)
        if count:
            return renamed
    return name


def tie_scales_output(model: Any) -> bool:
    forward = inspect.getsource(model.forward)
    return "**-0.5" in forward and ("tie_word_embeddings" in forward or "scale_decoder_outputs" in forward)


def facts_of(model: Any) -> dict[str, Any]:
    examples = {generalised(name): name for name in reversed(model.state_dict())}
    return {
        "saved": {name: saved_name(model, name) for name in examples.values()},
        "tie_scales_output": tie_scales_output(model),
    }


if __name__ == "__main__":
    classes = {name: facts_of(model) for name, model in models(sys.argv[2:])}
    configs = {config.model_type: saved for config, saved in default_configs()}
    survey = {"version": transformers.__version__, "classes": classes, "configs": configs}
    Path(sys.argv[1]).write_text(json.dumps(survey))
