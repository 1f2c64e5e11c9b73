"""What the commands return. The fields are those of the command line's JSON."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from ._problems import Finding, Json, findings_in


@dataclass(frozen=True)
class Group:
    """One of the optimizer's parameter groups."""

    index: int
    name: str | None
    lr: float | None
    weight_decay: float | None
    elements: int


@dataclass(frozen=True)
class Model:
    """A choice for `export(model=...)`."""

    name: str
    tensors: int
    parameters: int


@dataclass(frozen=True)
class Statistics:
    """Of the finite values, in fp64. A figure that a tensor lacks is None."""

    name: str
    min: float | None
    max: float | None
    mean: float | None
    deviation: float | None
    norm: float | None
    zeros: int | None
    nan: int | None
    inf: int | None
    update_size: float | None


class Stats(Mapping[str, Statistics]):
    """Each tensor's statistics by its name, and the `findings` about the model's health."""

    def __init__(self, report: Json) -> None:
        self.findings = findings_in(report)
        self._tensors = {entry["name"]: Statistics(**entry) for entry in report["tensors"]}

    def __getitem__(self, name: str) -> Statistics:
        return self._tensors[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._tensors)

    def __len__(self) -> int:
        return len(self._tensors)

    def __repr__(self) -> str:
        return f"<Stats of {len(self)} tensors, findings={self.findings}>"


@dataclass(frozen=True)
class Check:
    """True if it found no error."""

    ok: bool
    findings: tuple[Finding, ...]

    def __bool__(self) -> bool:
        return self.ok


@dataclass(frozen=True)
class Difference:
    name: str
    status: Literal["changed", "rounded", "only_in_a", "only_in_b", "other_shape", "unreadable"]
    shape_a: tuple[int, ...] | None
    shape_b: tuple[int, ...] | None
    differing: int = 0
    largest: float | None = None
    position: tuple[int, ...] | None = None
    relative: float | None = None


@dataclass(frozen=True)
class Diff:
    equal: bool
    compared: int
    differences: tuple[Difference, ...]
    findings: tuple[Finding, ...]  # damage, since it can hide differences

    def __bool__(self) -> bool:
        raise TypeError("A Diff is neither true nor false. Ask for its .equal.")


def diff_from(report: Json) -> Diff:
    differences = tuple(Difference(**_with_tuples(entry)) for entry in report["differences"])
    return Diff(report["equal"], report["compared"], differences, findings_in(report))


@dataclass(frozen=True)
class Proof:
    name: str
    outcome: Literal["passed", "failed", "impossible"]
    subject: str


@dataclass(frozen=True)
class Export:
    """What was written; after a dry run, what would be. Of several steps, each has its own in `steps`."""

    folder: str
    files: Mapping[str, int]  # their sizes, by their names in the folder
    published: bool  # not after a dry run, nor in a task that left that to another
    replaced: tuple[str, ...] = ()
    proofs: tuple[Proof, ...] = ()
    findings: tuple[Finding, ...] = ()
    loading_code: str = ""
    steps: Mapping[str, Export] = field(default_factory=dict)
    config_line: str = ""  # that DeepSpeed needs to resume from a universal checkpoint


def export_from(report: Json, out: str) -> Export:
    if "steps" in report:
        steps = {name: export_from(step, out) for name, step in report["steps"].items()}
        files = {f"{name}/{file}": size for name, step in steps.items() for file, size in step.files.items()}
        findings = tuple(finding for step in steps.values() for finding in step.findings)
        return Export(out, files, all(step.published for step in steps.values()), findings=findings, steps=steps)
    proofs = tuple(Proof(**proof) for proof in report["proofs"])
    return Export(**{**_with_tuples(report), "proofs": proofs, "findings": findings_in(report)})


@dataclass(frozen=True)
class KnownExport:
    """An export of a step, found by its receipt."""

    path: str
    dtype: str
    extent: Literal["whole", "adapter", "one-model", "part"]
    proven: bool
    verified: bool


@dataclass(frozen=True)
class Step:
    step: int | None
    name: str
    path: str
    status: Literal["saved", "in-progress", "damaged"]
    saved_at: int
    bytes: int
    weight_bytes: int | None
    optimizer_bytes: int | None
    loss: float | None
    compared_with: str | None
    health: tuple[Finding, ...]
    exports: tuple[KnownExport, ...]


@dataclass(frozen=True)
class Trace:
    """One tensor through a run, with an entry for each step."""

    name: str
    norm: tuple[float | None, ...]
    change: tuple[float | None, ...]


@dataclass(frozen=True)
class History:
    path: str
    free_bytes: int | None
    steps: tuple[Step, ...]
    findings: tuple[Finding, ...]
    tensors: Mapping[str, Trace] = field(repr=False)


def history_from(report: Json) -> History:
    def step_from(entry: Json) -> Step:
        exports = tuple(KnownExport(**export) for export in entry["exports"])
        return Step(**{**entry, "health": findings_in(entry, "health"), "exports": exports})

    steps = tuple(map(step_from, report["steps"]))
    tensors = {entry["name"]: Trace(**_with_tuples(entry)) for entry in report["tensors"]}
    return History(report["path"], report["free_bytes"], steps, findings_in(report), tensors)


def _with_tuples(entry: Json) -> Json:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in entry.items()}
