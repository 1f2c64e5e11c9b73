"""Writes table.json: what each of transformers' classes expects of its tensors. The script `derive` runs it."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import modules
import projections
import spelling
import transformers
from survey import default_configs, generalised, models, tie_scales_output
from transformers.models.auto.modeling_auto import MODEL_MAPPING_NAMES

Facts = dict[str, Any]

# Version 4 refuses a rope_scaling with any other keys.
FACTORS = ["type", "short_factor", "long_factor"]
ROPE_SCALING_KEYS = {
    "phi3": FACTORS,
    "phi4_multimodal": FACTORS,
    "phimoe": [*FACTORS, "short_mscale", "long_mscale", "original_max_position_embeddings"],
}


def is_under(name: str, module: str) -> bool:
    return f"{name}.".startswith(f"{module}.")


def naming_of(model: Any, saved_by_4: dict[str, str]) -> Facts:
    fates = spelling.fates_of(model, saved_by_4)
    known = {generalised(name) for name in saved_by_4.values()}
    agrees = all(generalised(name.replace("*", "0")) in known for names, _ in fates.values() for name in names)
    staying = spelling.modules_that_stay(fates)
    fates = spelling.with_older_runs(fates, saved_by_4 if agrees else {})
    rules = spelling.compress(fates, staying)
    if any(fate[1] == spelling.UNKNOWN or spelling.apply(rules, name) != fate for name, fate in fates.items()):
        return {"is_opaque": True}

    def written(source: str, targets: list[str], operation: str) -> Any:
        if operation == "transpose":
            shape = next(value.shape for name, value in model.state_dict().items() if generalised(name) == source)
            return {"transpose": targets[0], "hidden_axis": shape[1:].index(model.config.get_text_config().hidden_size)}
        return targets if operation else targets[0]

    misspellings = spelling.misspellings_of(model, fates, rules) if rules and agrees else {}
    return {
        "rules": {source: written(source, *rule) for source, rule in sorted(rules.items())},
        "misspellings": {source: to[0] for source, (to, _) in sorted(misspellings.items())},
        "is_unconfirmed": bool(rules) and not agrees,
    }


def exchangeable_parts(model: Any, rules: Facts) -> Facts:
    """The inner models whose class the config chooses: the usual type, and the live and published module."""
    parts = {}
    for key, kind in model.config.sub_configs.items():
        config: Any = getattr(model.config, key, None)
        prefix = next((prefix for prefix, inner in modules.inner_models(model) if inner.config is config), "")
        if kind is transformers.AutoConfig and prefix:
            if type(model.get_submodule(prefix[:-1])).__name__ == MODEL_MAPPING_NAMES.get(config.model_type):
                published = spelling.Conversions(model).fate_of(prefix + "probe")[0][0].removesuffix(".probe")
                ruled = rules.get(prefix[:-1], published)
                if published.startswith(ruled):  # version 5 saves a few with one level too many
                    published = ruled
                parts[key] = [config.model_type, prefix[:-1], published]
    return parts


def outline_of(model: Any, saved_by_4: dict[str, str]) -> Facts:
    """A module is required only if both versions have it, and a loader would miss it."""
    outer = dict(modules.outer_modules(model))
    as_loaded = [spelling.Conversions(model).loaded_as(name) for name in saved_by_4.values()] if saved_by_4 else []
    for module in outer:
        names = [name for name in model.state_dict() if is_under(name, module)]
        is_new = as_loaded and not any(is_under(name, module) for name in as_loaded)
        if is_new or all(any(re.search(p, n) for p in model._keys_to_ignore_on_load_missing or ()) for n in names):
            outer[module] = True
    return {
        "required": [module for module, is_optional in outer.items() if not is_optional],
        "optional": [module for module, is_optional in outer.items() if is_optional],
        "stacks": modules.stacks_of(model),
    }


def facts_of(model: Any, older: Facts) -> Facts:
    names = list(model.state_dict())
    saved_by_4 = older.get("saved", {})
    embedding = modules.weight_name(model, "get_input_embeddings")
    ties = {alias: owner for alias, owner in model.all_tied_weights_keys.items() if not spelling.numbers_in(alias)}
    conv1d = (name for name, module in model.named_modules() if isinstance(module, transformers.Conv1D))

    def in_use(patterns: Any) -> list[str]:
        return sorted({pattern for pattern in patterns or () if any(re.search(pattern, name) for name in names)})

    naming = naming_of(model, saved_by_4)
    head = modules.weight_name(model, "get_output_embeddings")
    facts = {
        **naming,
        **outline_of(model, saved_by_4),
        "parts": exchangeable_parts(model, naming.get("rules", {})),
        "prefix": model.base_model_prefix if model.base_model is not model else "",
        "embedding": embedding,
        "sizes": modules.sizes_of(model, embedding),
        "head": head,
        "classifier": modules.classifier_of(model),
        "ties": ties,
        "always_ties": bool(ties) and is_always_tied(model.config),
        "tie_scales_output": older.get("tie_scales_output"),
        "never_scales_in_5": older.get("tie_scales_output") and not tie_scales_output(model),
        "fp32": in_use(model._keep_in_fp32_modules_strict),
        "fp32_in_fp16": in_use(model._keep_in_fp32_modules),
        "quantized_stack": projections.stack_to_quantize(model, embedding, head, naming),
        "conv1d": sorted({name.rpartition(".")[2] for name in conv1d}),
        "ignored": sorted(p for p in model._keys_to_ignore_on_load_unexpected or () if not re.search(r"\(\?[=!<]", p)),
    }
    return {key: value for key, value in facts.items() if value}


def is_always_tied(config: Any) -> bool:
    try:
        return getattr(type(config)(tie_word_embeddings=False), "tie_word_embeddings", False) and not config.sub_configs
    except Exception:  # it has no default
        return False


def add_marks(classes: dict[str, tuple[str, Facts]], tensors: dict[str, list[str]]) -> None:
    """Tells apart the classes of a type that have the same outer modules, by a tensor that only one has."""
    for name, (model_type, facts) in classes.items():
        marks = set()
        for other, (others_type, others) in classes.items():
            if others_type == model_type and others.get("required") == facts.get("required"):
                marks.update([tensor for tensor in tensors[name] if tensor not in tensors[other]][:1])
        if marks:
            facts["marks"] = sorted(marks)
    for _, facts in classes.values():  # a classifier always builds the pooler that its bare model may leave out
        for module in list(facts.get("optional", [])):
            if "classifier" in facts and any(is_under(mark, module) for mark in facts.get("marks", [])):
                facts["optional"].remove(module)
                facts["required"].append(module)


def path_to(value: Any, wanted: int) -> str | None:
    for key, inner in value.items():
        if inner == wanted:
            return str(key)
        if isinstance(inner, dict) and (rest := path_to(inner, wanted)):
            return f"{key}.{rest}"
    return None


def older_keys_of(config: Any, saved: Facts, saved_by_4: Facts) -> Facts:
    """For each number that only version 4 saves, where version 5 puts it."""
    marker = 24601
    keys: Facts = {}
    for key, value in saved_by_4.items():
        if key in saved or type(value) not in (int, float) or key.startswith("_") or config.sub_configs:
            continue
        try:
            path = path_to(json.loads(type(config)(**{key: marker}).to_json_string()), marker)
        except Exception:  # no number of that size will do
            continue
        if path and path not in (key, f"rope_parameters.{key}") and path not in saved_by_4:
            keys[key] = path
    if config.model_type in ROPE_SCALING_KEYS:
        keys["rope_scaling"] = ROPE_SCALING_KEYS[config.model_type]
    return keys


def merge_patch(old: Facts, new: Facts) -> Facts:
    """As in RFC 7396."""
    patch: Facts = dict.fromkeys(key for key in old if key not in new)
    for key, value in new.items():
        if value != old.get(key):
            are_objects = isinstance(value, dict) and isinstance(old.get(key), dict)
            patch[key] = merge_patch(old[key], value) if are_objects else value
    return patch


def grouped(classes: dict[str, tuple[str, Facts]]) -> Iterator[Facts]:
    """Classes with equal facts share a line, which says only how they differ from the most alike above it."""
    groups: dict[str, dict[str, str]] = {}
    for name, (model_type, facts) in sorted(classes.items()):
        groups.setdefault(json.dumps(facts), {})[name] = model_type
    above: dict[str, Facts] = {}
    for members in sorted(groups.values(), key=len, reverse=True):
        first = next(iter(members))
        facts = classes[first][1]
        ways = [facts, *({"like": name, **merge_patch(other, facts)} for name, other in above.items())]
        yield {"classes": members, **min(ways, key=lambda way: len(json.dumps(way)))}
        above[first] = facts


def main(survey: Path, only: list[str]) -> None:
    older = json.loads(survey.read_text())
    classes, tensors = {}, {}
    for name, model in models(only):
        classes[name] = model.config.model_type, facts_of(model, older["classes"].get(name, {}))
        tensors[name] = [tensor for tensor in model.state_dict() if not spelling.numbers_in(tensor)]
    add_marks(classes, tensors)
    configs = {config.model_type: (config, saved) for config, saved in default_configs()}
    keys = {kind: older_keys_of(*configs[kind], saved) for kind, saved in older["configs"].items() if kind in configs}
    head = {
        "transformers": [transformers.__version__, older["version"]],
        "older_keys": {kind: found for kind, found in keys.items() if found},
        "projections": projections.PROJECTIONS,
        "routers": projections.ROUTERS,
        "tied_by_default": [kind for kind, (_, saved) in configs.items() if saved.get("tie_word_embeddings")],
    }
    lines = ",\n".join(json.dumps(group, separators=(",", ":")) for group in grouped(classes))
    Path(__file__).with_name("table.json").write_text(f'{json.dumps(head)[:-1]},\n"groups": [\n{lines}\n]}}\n')


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
