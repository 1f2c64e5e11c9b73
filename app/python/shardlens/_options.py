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


def output_dtype(dtype: DTypeLike) -> str:
    """Its name in torch."""
    name = str(getattr(dtype, "__name__", dtype)).strip().lower().removeprefix("torch.")
    name = _OUTPUT_DTYPES.get(name, name)
    if name in _OUTPUT_DTYPES.values():
        return name
    raise error(
        "bad-usage", f"Unsupported output dtype {dtype!r}. Choose fp32, fp16 or bf16 (or float32, float16, bfloat16)."
    )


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


def shard_size(size: int | str | None) -> str:
    return "none" if size is None else str(size)


def flags(**options: object) -> list[str]:
    """None and False are left out, True is a bare flag, and a list repeats its flag."""
    words = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            words.append(flag)
        elif value is not None and value is not False:
            for item in value if isinstance(value, list) else [value]:
                words += [flag, str(item)]
    return words
