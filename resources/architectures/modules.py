"""The outline of a class: its outer modules, and the keys of its config that give their sizes."""

import ast
import functools
import inspect
import re
import textwrap
from collections.abc import Iterator
from typing import Any

import torch
import transformers


def assignments_of(module: Any) -> dict[str, tuple[str, bool]]:
    """What its constructor assigns to each attribute, and whether it only does so for some configs."""
    return assignments_in(module.__class__)


@functools.cache
def assignments_in(kind: type) -> dict[str, tuple[str, bool]]:
    constructor = ast.parse(textwrap.dedent(inspect.getsource(vars(kind).get("__init__", kind)))).body[0]
    found = {}
    for node in ast.walk(constructor):
        if isinstance(node, ast.Assign) and (target := re.fullmatch(r"self\.(\w+)", ast.unparse(node.targets[0]))):
            is_conditional = isinstance(node.value, ast.IfExp) or node not in getattr(constructor, "body", [])
            if target[1] not in found or ast.unparse(node.value) != "None":  # the branch that leaves it out
                found[target[1]] = ast.unparse(node.value), is_conditional
    return found


def inner_models(model: Any) -> Iterator[tuple[str, Any]]:
    """The model itself, and those inside it, each with the prefix of its names."""
    for name, module in model.named_modules():
        if isinstance(module, transformers.PreTrainedModel):
            yield f"{name}." if name else "", module


def outer_modules(module: Any, prefix: str = "") -> Iterator[tuple[str, bool]]:
    """Each with whether some configs leave it out. A model with a config of its own counts as one module."""
    assignments = assignments_of(module)
    held = dict.fromkeys(name.split(".")[0] for name in module.state_dict())
    for name in held:
        child = getattr(module, name, None)
        is_conditional = assignments.get(name, ("", False))[1]
        if isinstance(child, transformers.PreTrainedModel) and child.config is module.config and not is_conditional:
            yield from outer_modules(child, f"{prefix}{name}.")
        else:
            has_parameters = any(
                key.split(".")[0] == name for key, _ in module.named_parameters(remove_duplicate=False)
            )
            yield prefix + name, is_conditional or not has_parameters
    for name, (value, is_conditional) in assignments.items():
        if is_conditional and name not in held and re.search(r"\b[A-Z]\w+(\.\w+)?\(", value):
            yield prefix + name, True


def key_in(root: Any, config: Any, key: str) -> str | None:
    """The path of that key of an inner config, as config.json spells it."""
    key = config.attribute_map.get(key, key)
    if config is root:
        return key if key in root.to_dict() else None
    return next((f"{name}.{key}" for name in root.sub_configs if getattr(root, name, None) is config), None)


def stacks_of(model: Any) -> dict[str, str]:
    """The lists of layers, with the key that counts them."""
    stacks = {}
    for prefix, inner in inner_models(model):
        for path, module in inner.named_modules():
            if path.count(".") > 0 or (path and isinstance(module, transformers.PreTrainedModel)):
                continue
            if not type(module).__module__.startswith("transformers.models"):
                continue
            for name, (value, is_conditional) in assignments_of(module).items():
                count = re.fullmatch(r"nn\.ModuleList\(\[.* in range\((?:self\.)?config\.(\w*layer\w*)\)\]\)", value)
                layers = getattr(module, name, None)
                if count and not is_conditional and layers and len(layers) == getattr(inner.config, count[1], None):
                    if key := key_in(model.config, inner.config, count[1]):
                        stacks[f"{prefix}{path}.{name}" if path else prefix + name] = key
    return stacks


def weight_name(model: Any, getter: str) -> str | None:
    try:
        module = getattr(model, getter)()
    except (AttributeError, NotImplementedError):
        return None
    if not isinstance(module, torch.nn.Embedding | torch.nn.Linear):
        return None
    return next((f"{name}.weight" for name, other in model.named_modules() if other is module), None)


def sizes_of(model: Any, embedding: str | None) -> list[str]:
    """The keys that give the embedding's rows and its width; empty where it is not simply that."""
    if not embedding or not isinstance(model.get_submodule(embedding.rpartition(".")[0]), torch.nn.Embedding):
        return []
    text = model.config.get_text_config()
    owner = model.get_submodule(embedding.rpartition(".")[0].rpartition(".")[0])
    if not type(owner).__module__.startswith("transformers.models"):
        return []
    source = assignments_of(owner).get(embedding.split(".")[-2], ("", False))[0]
    keys = []
    for size, key in zip(model.get_parameter(embedding).shape, ("vocab_size", "hidden_size"), strict=False):
        names = [key, text.attribute_map.get(key, key), "embed_dim"]
        is_that = getattr(text, key, None) == size and any(re.search(rf"\b{name}\b", source) for name in names)
        keys.append(is_that and key_in(model.config, text, key) or "")
    return keys if any(keys) else []


def classifier_of(model: Any) -> str | None:
    """The weight that has a row for each label."""
    if type(model).__name__.endswith("ForCTC"):  # whose labels are its vocabulary
        return next((name for name in model.state_dict() if name.endswith("_head.weight")), None)
    if not re.search("For(Sequence|Token|Image)Classification$", type(model).__name__):
        return None
    weights = [name for name, value in model.state_dict().items() if value.dim() == 2]
    return next((name for name in weights[::-1] if len(model.get_parameter(name)) == model.config.num_labels), None)
