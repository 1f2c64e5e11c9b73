"""The summary of a checkpoint, as text and as HTML."""

from __future__ import annotations

import html
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._checkpoint import Checkpoint

_MOST_TENSORS = 8
_MOST_OF_A_LIST = 5


def _printable(text: str) -> str:
    """So that a name can neither drive a terminal nor forge a line."""
    return "".join(sign if sign.isprintable() else repr(sign)[1:-1] for sign in text)


def _shortened(lines: list[str], noun: str) -> list[str]:
    left_out = len(lines) - _MOST_OF_A_LIST
    return lines[:_MOST_OF_A_LIST] + ([f"and {left_out} more {noun}"] if left_out > 0 else [])


def _facts(checkpoint: Checkpoint) -> list[str]:
    groups = []
    for group in checkpoint.groups:
        settings = {"lr": group.lr, "weight decay": group.weight_decay}
        known = [f"{name} {value:g}" for name, value in settings.items() if value is not None]
        groups.append(f"Group {group.index}: " + ", ".join([f"{group.elements:,} elements", *known]))
    lines = [
        checkpoint.summary,
        *_shortened(groups, "groups"),
        *_shortened([f"Tied: {alias} = {owner}" for alias, owner in checkpoint.ties.items()], "ties"),
        *_shortened([f"{one.severity}: {one.message.splitlines()[0]}" for one in checkpoint.findings], "findings"),
    ]
    return [_printable(line) for line in lines]


def _rows(checkpoint: Checkpoint) -> Iterator[tuple[str, str, str]]:
    for name, tensor in islice(checkpoint.items(), _MOST_TENSORS):
        yield _printable(name), " × ".join(map(str, tensor.shape)) or "scalar", tensor.dtype
    if len(checkpoint) > _MOST_TENSORS:
        yield f"and {len(checkpoint) - _MOST_TENSORS:,} more", "", ""


def _title(checkpoint: Checkpoint) -> str:
    return _printable(checkpoint.path) + (" (closed)" if checkpoint.closed else "")


def as_text(checkpoint: Checkpoint) -> str:
    rows = list(_rows(checkpoint))
    width = max((len(name) for name, _, _ in rows), default=0)
    table = [f"  {name:{width}}  {shape:>16}  {dtype}".rstrip() for name, shape, dtype in rows]
    return "\n".join([_title(checkpoint), *_facts(checkpoint), f"Tensors: {len(checkpoint):,}", *table])


def as_html(checkpoint: Checkpoint) -> str:
    def row(tag: str, cells: tuple[str, str, str]) -> str:
        return "<tr>" + "".join(f'<{tag} style="text-align:left">{html.escape(c)}</{tag}>' for c in cells) + "</tr>"

    facts = "".join(f"<br>{html.escape(line)}" for line in _facts(checkpoint))
    table = row("th", ("Tensor", "Shape", "Dtype")) + "".join(row("td", cells) for cells in _rows(checkpoint))
    return f"<p><b>{html.escape(_title(checkpoint))}</b>{facts}</p><table>{table}</table>"
