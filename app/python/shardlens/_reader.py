"""Reads parts of one checkpoint's tensors."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar, Union

from ._helper import Helper
from ._memory import DType
from ._problems import Json
from ._results import Statistics

Array = TypeVar("Array")
Pick = Union[int, range]  # of one axis; an int drops it


class Part(NamedTuple):
    """Some values of one state of a tensor. Those of tied names are equal."""

    owner: str
    state: str
    picks: tuple[Pick, ...]
    dtype: DType

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(pick) for pick in self.picks if isinstance(pick, range))

    def as_json(self) -> Json:
        ranges = [pick if isinstance(pick, range) else range(pick, pick + 1) for pick in self.picks]
        return {
            "name": self.owner,
            "state": self.state,
            "picks": [(one.start if one else 0, len(one), one.step if len(one) > 1 else 1) for one in ranges],
            "dtype": self.dtype.torch_name,
            "bytes": math.prod(self.shape) * self.dtype.size,
        }


class Reader:
    def __init__(self, helper: Helper, dtypes: Sequence[Json], *, verify: bool, allow_damage: bool) -> None:
        self.helper = helper
        self.dtypes = {entry[key]: DType(**entry) for entry in dtypes for key in ("name", "torch_name")}
        self._proofs = {"verify": bool(verify), "allow_damage": bool(allow_damage)}

    def read(
        self,
        parts: Sequence[Part],
        allocate: Callable[[tuple[int, ...], DType], tuple[Array, memoryview]],
        *,
        whole_model: bool = False,
    ) -> list[Array]:
        """In one pass. Equal parts become one object."""
        empty = {part: allocate(part.shape, part.dtype) for part in dict.fromkeys(parts)}
        question = {"parts": [part.as_json() for part in empty], "whole": whole_model, **self._proofs}
        self.helper.ask(["read", json.dumps(question)], [memory for _, memory in empty.values()])
        return [empty[part][0] for part in parts]

    def measure(self, name: str, part: Part) -> Statistics:
        figures = self.helper.ask(["measure", json.dumps(part.as_json())])
        self.verify_unchanged()
        return Statistics(**{**figures, "name": name})

    def verify_unchanged(self) -> None:
        """Any read raises if a file was replaced or rewritten since the opening, and so does a read of nothing."""
        self.helper.ask(["read", json.dumps({"parts": [], "whole": False, "verify": False, "allow_damage": True})])
