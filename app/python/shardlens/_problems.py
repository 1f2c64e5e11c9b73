"""Findings, and the exceptions and warnings that carry them."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

Json = Mapping[str, Any]


@dataclass(frozen=True)
class Finding:
    """A problem, or something else worth telling. Decide by its `code`, never by its message."""

    severity: Literal["note", "warning", "error"]
    code: str
    message: str
    file: str | None = None
    tensors: tuple[str, ...] = ()
    step: int | None = None  # in a history: the first that shows it

    def __str__(self) -> str:
        if not self.tensors or all(name in self.message for name in self.tensors):
            return self.message
        named = ", ".join(repr(name) for name in self.tensors[:5])
        more = f" and {len(self.tensors) - 5} more" if len(self.tensors) > 5 else ""
        return f"{self.message}\nTensors: {named}{more}."


def finding_from(entry: Json) -> Finding:
    return Finding(**{**entry, "tensors": tuple(entry["tensors"])})


def findings_in(report: Json, key: str = "findings") -> tuple[Finding, ...]:
    return tuple(map(finding_from, report[key]))


class _Problem(Exception):
    # A DataLoader raises a worker's exception again from its text alone, so the finding must be optional.
    def __init__(self, message: str, finding: Finding | None = None) -> None:
        super().__init__(message)
        self.finding = finding or Finding("error", "system", message)

    @property
    def code(self) -> str:
        """As in the manual's list of codes."""
        return self.finding.code


class Error(_Problem):
    """Says which file or tensor, what is wrong, and what to do. Its `finding` has the same as data."""


class UsageError(Error, ValueError):
    """An argument is wrong whatever the checkpoint holds, or the checkpoint was closed."""


class NotFoundError(Error, FileNotFoundError):
    """A path or a tag leads to no checkpoint, or it lacks what was asked for."""


class CheckpointWarning(_Problem, UserWarning):
    """Damage, or anything else that you should be told, when the work can go on."""


for _kind in (Error, UsageError, NotFoundError, CheckpointWarning):
    _kind.__module__ = "shardlens"  # as a traceback should name them


def error_for(finding: Finding) -> Error:
    kinds = {
        "bad-usage": UsageError,
        "not-found": NotFoundError,
        "no-checkpoint": NotFoundError,
        "unclear-tag": NotFoundError,
    }
    return kinds.get(finding.code, Error)(finding.message, finding)


def error(code: str, message: str) -> Error:
    return error_for(Finding("error", code, message))


def warn(finding: Finding) -> None:
    """From the caller's own line. A note is no warning."""
    if finding.severity == "note":
        return
    level, frame = 1, inspect.currentframe()
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    warnings.warn(CheckpointWarning(str(finding), finding), stacklevel=level)
