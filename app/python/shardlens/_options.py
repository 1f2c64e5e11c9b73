"""Turns keyword arguments into the command line's words, so that both are parsed and checked by the same code."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any, Union

from ._problems import error

Path = Union[str, "os.PathLike[str]"]
Paths = Union[Path, Iterable[Path]]
Texts = Union[str, Iterable[str]]
# "bf16", "bfloat16", torch.bfloat16 or numpy.float16. Naming their types would take those libraries.
DTypeLike = Any

_OUTPUT_DTYPES = {"fp32": "float32", "fp16": "float16", "bf16": "bfloat16"}


class Address:
    """The words that every command takes."""

    def __init__(
        self,
        path: Path,
        tag: str | None,
        also: Paths | None,
        tp_rules: Path | None,
        threads: int | None,
        remote_prefix: str | None,
        copy_program: bool,
    ) -> None:
        self.further_files = flags(also=path_words(also), tp_rules=path_words(tp_rules))
        self.words = [path_word(path), *self.further_files]
        self.words += flags(tag=tag, threads=threads, remote_prefix=remote_prefix) + switches(copy_program=copy_program)


def output_dtype(dtype: DTypeLike) -> str:
    """Its name in torch."""
    name = str(getattr(dtype, "__name__", dtype)).strip().lower().removeprefix("torch.")
    name = _OUTPUT_DTYPES.get(name, name)
    if name in _OUTPUT_DTYPES.values():
        return name
    raise error(
        "bad-usage", f"Unsupported output dtype {dtype!r}. Choose fp32, fp16 or bf16 (or float32, float16, bfloat16)."
    )


def export_dtype(dtype: DTypeLike) -> str:
    """The same, or a kind of fp8, which only an export can be."""
    name = dtype.strip().lower() if isinstance(dtype, str) else ""
    return name if name in ("fp8", "fp8-block") else output_dtype(dtype)


def path_word(path: Path) -> str:
    """Absolute, as the helper does not follow os.chdir."""
    text = os.fsdecode(path)
    if text.startswith("ssh:/"):
        return "ssh://" + text.removeprefix("ssh:/").removeprefix("/")  # pathlib makes one slash of two
    if not text:
        raise error("bad-usage", "A path is empty. The current folder is '.'.")
    return text if os.path.isabs(text) else os.path.join(os.getcwd(), text)


def path_words(paths: Paths | None) -> list[str]:
    if paths is None:
        return []
    return [path_word(path) for path in ([paths] if isinstance(paths, (str, bytes, os.PathLike)) else paths)]


def texts(given: Texts | None) -> list[str]:
    return [given] if isinstance(given, str) else list(given or ())


def shard_size(size: float | str | None) -> str:
    if size is None:
        return "none"
    return f"{size:.0f}" if isinstance(size, float) else str(size)


def flags(**options: object) -> list[str]:
    """Options with values. None is left out, and a list repeats its flag."""
    words = []
    for name, value in options.items():
        for item in value if isinstance(value, list) else [value]:
            if item is not None:
                words += [_flag(name), str(item)]
    return words


def switches(**options: bool) -> list[str]:
    return [_flag(name) for name, is_on in options.items() if is_on]


def _flag(keyword: str) -> str:
    return "--" + keyword.replace("_", "-")
