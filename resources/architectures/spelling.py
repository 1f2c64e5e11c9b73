"""The rules that turn a class's names in memory into its published ones, found by watching transformers 5."""

import collections
from typing import Any

from survey import generalised
from transformers import conversion_mapping
from transformers import core_model_loading as loading

Fate = tuple[list[str], str]  # a tensor's published names, and the operation that makes them
Rules = dict[str, Fate]

OPERATIONS = {
    (): "",
    ("SplitModulelist:0",): "unstack",
    ("Chunk:1", "SplitModulelist:0"): "unstack",  # with one name for each part of an expert's rows
    ("Transpose:2,1",): "transpose",
}
UNKNOWN = "unknown"


def operation_of(converter: Any) -> str:
    def word(step: Any) -> str:
        axes = [str(getattr(step, axis)) for axis in ("dim", "dim0", "dim1") if hasattr(step, axis)]
        uneven = "uneven" if getattr(step, "num_shards_attribute", None) else ""
        return f"{type(step).__name__}:{','.join(axes)}{uneven}"

    return OPERATIONS.get(tuple(map(word, converter.operations)), UNKNOWN)


class Conversions:
    """transformers' own, without those that depend on the folder that a model was loaded from."""

    def __init__(self, model: Any) -> None:
        every = conversion_mapping.get_model_conversion_mapping(model, add_legacy=False)
        self.on_loading = [step for step in every if isinstance(step, loading.WeightRenaming)]
        back = [step.reverse_transform() for step in every[::-1] if not isinstance(step, loading.PrefixChange)]
        self.renames = [step for step in back if isinstance(step, loading.WeightRenaming)]
        self.converters = [step for step in back if isinstance(step, loading.WeightConverter)]

    def loaded_as(self, name: str) -> str:
        return str(loading.rename_source_key(name, self.on_loading, [])[0])

    def fate_of(self, name: str) -> Fate:
        first, pattern = loading.rename_source_key(name, self.renames, self.converters, reverse=True)
        if pattern is None:
            return [first], ""
        converter = next(step for step in self.converters if pattern in step.source_patterns)
        before, _, after = first.partition(converter.target_patterns[0])
        return [before + target + after for target in converter.target_patterns], operation_of(converter)


def numbers_in(name: str) -> list[str]:
    return [part for part in name.split(".") if part.isdigit()]


def filled(pattern: str, numbers: list[str]) -> list[str]:
    left = iter(numbers)
    return [next(left) if part == "#" else part for part in pattern.split(".") if part]


def apply(rules: Rules, name: str) -> Fate:
    parts, general = name.split("."), generalised(name).split(".")
    for length in range(len(parts), 0, -1):
        if rule := rules.get(".".join(parts[:length])) or rules.get(".".join(general[:length])):
            return [".".join(filled(to, numbers_in(name)) + parts[length:]) for to in rule[0]], rule[1]
    return [name], ""


def fates_of(model: Any, saved_by_4: dict[str, str]) -> dict[str, Fate]:
    """Of a few layers. Where version 5 loads a name of version 4, that is the published one."""
    conversions = Conversions(model)
    published = {generalised(conversions.loaded_as(name)): name for name in saved_by_4.values()}
    known = {generalised(name) for name in saved_by_4.values()}
    fates: dict[str, Fate] = {}
    seen: collections.Counter[str] = collections.Counter()
    for name in sorted(model.state_dict(), key=loading.dot_natural_key):
        seen[generalised(name)] += 1
        if seen[generalised(name)] > 6:
            continue
        targets, operation = conversions.fate_of(name)
        older = published.get(generalised(name))
        if older and not operation and generalised(targets[0]) not in known:
            if numbers_in(older) == numbers_in(conversions.loaded_as(older)):
                targets = [".".join(filled(generalised(older), numbers_in(name)))]
        fates[name] = targets, operation
    return fates


def with_older_runs(fates: dict[str, Fate], saved_by_4: dict[str, str]) -> dict[str, Fate]:
    """The rules must also serve runs of version 4, and leave published names alone."""
    published = [target.replace("*", "0") for targets, _ in fates.values() for target in targets]
    older: dict[str, Fate] = {live: ([saved], "") for live, saved in saved_by_4.items()}
    return {**older, **{name: ([name], "") for name in published}, **fates}


def modules_that_stay(fates: dict[str, Fate]) -> set[str]:
    staying = [generalised(name).split(".") for name, fate in fates.items() if fate == ([name], "")]
    return {".".join(parts[:length]) for parts in staying for length in range(1, len(parts))}


def compress(fates: dict[str, Fate], staying: set[str]) -> Rules:
    """The shortest prefixes that give these fates. A later rule can spoil an earlier name, hence the rounds.

    No rule leads into a module that is `staying`: read backwards, it would take that module's own names too.
    """
    rules: Rules = {}
    for may_generalise in (True, True, True, False):
        for name, (targets, operation) in sorted(fates.items(), key=lambda item: len(item[0])):
            if apply(rules, name) == (targets, operation):
                continue
            is_general = may_generalise and all(numbers_in(target) == numbers_in(name) for target in targets)
            source, *goals = [(generalised(one) if is_general else one).split(".") for one in [name, *targets]]
            while not operation and min(len(source), len(goals[0])) > 1 and source[-1] == goals[0][-1]:
                if ".".join(source[:-1]) in rules or (source != goals[0] and ".".join(goals[0][:-1]) in staying):
                    break
                source, goals = source[:-1], [goals[0][:-1]]
            rules[".".join(source)] = [".".join(goal) for goal in goals], operation
    return rules


def misspellings_of(model: Any, fates: dict[str, Fate], rules: Rules) -> Rules:
    """Version 5 saves some models that it did not load under names that are neither live nor published."""
    conversions = Conversions(model)
    slips: dict[str, Fate] = {}
    for name in fates.keys() & model.state_dict().keys():
        (saved, *_), operation = conversions.fate_of(name)
        if not operation and saved not in fates and apply(rules, saved) != fates[name]:
            slips[saved] = fates[name]
    wanted = {**{name: ([name], "") for name in fates}, **slips}
    # A rule that led to an outermost module would need an exception for each module of each possible part.
    found = compress(wanted, {name.partition(".")[0] for name in fates})
    return found if all(apply(found, name) == fate for name, fate in wanted.items()) else {}
