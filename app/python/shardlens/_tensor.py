"""A tensor that is still on the disk."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any, Literal, NoReturn

from ._memory import empty_array, empty_tensor, numpy_has
from ._options import DTypeLike, output_dtype
from ._problems import Json, error
from ._reader import Part, Pick, Reader
from ._results import Statistics

if TYPE_CHECKING:
    from numpy import ndarray
    from torch import Tensor as TorchTensor

State = Literal["weights", "module", "exp_avg", "exp_avg_sq"]


class Tensor:
    """Holds no values. Slicing and choosing a state read nothing; `torch`, `numpy` and `stats` read only that part."""

    def __init__(self, reader: Reader, entry: Json, part: Part) -> None:
        self._reader, self._entry, self._part = reader, entry, part
        self.name: str = entry["name"]
        self.shape = part.shape
        self.dtype = part.dtype.name  # as stored: "fp32", "bf16", "int64"
        self.kind: Literal["parameter", "frozen", "buffer"] = entry["kind"]
        self.group: int | None = entry["group"]
        self.tied_to = part.owner if part.owner != self.name else None
        # The 16-bit copy is listed only where it is other data than the weights.
        self.states: tuple[State, ...] = tuple(entry["states"])

    def state(self, state: State) -> Tensor:
        """The same part of the weights, of their 16-bit copy, or of one of Adam's moments."""
        saved = self._entry["states"]
        is_its_own_copy = state == "module" and not self._entry["master"]
        if state not in saved and not is_its_own_copy:
            raise error("state-not-saved", f"{self.name!r} has no state {state!r}. It has {', '.join(saved)}.")
        dtype = self._reader.dtypes[saved.get(state, saved["weights"])]
        return Tensor(self._reader, self._entry, self._part._replace(state=state, dtype=dtype))

    def __getitem__(self, index: object) -> Tensor:
        """With integers, slices and `...`, as in numpy."""
        indices = iter(_one_for_each_axis(index, len(self.shape)))
        picks = tuple(_picked(pick, next(indices)) if isinstance(pick, range) else pick for pick in self._part.picks)
        return Tensor(self._reader, self._entry, self._part._replace(picks=picks))

    def torch(self, dtype: DTypeLike = None) -> TorchTensor:
        """As stored, or cast to fp32, fp16 or bf16. Integers, bools and quantized codes are never cast."""
        return self._reader.read([self._part_as(dtype)], empty_tensor)[0]

    def numpy(self, dtype: DTypeLike = None) -> ndarray[Any, Any]:
        """The same. Floats of a dtype that numpy lacks, such as bf16, come as fp32, which holds them exactly."""
        if dtype is None and not numpy_has(self._part.dtype):
            dtype = "fp32"
        return self._reader.read([self._part_as(dtype)], empty_array)[0]

    def stats(self) -> Statistics:
        return self._reader.measure(self.name, self._part)

    def _part_as(self, dtype: DTypeLike) -> Part:
        if dtype is None:
            return self._part
        wanted = self._reader.dtypes[output_dtype(dtype)]
        is_castable = self._part.dtype.floating and not self._entry["quantized"]
        return self._part._replace(dtype=wanted) if is_castable else self._part

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> ndarray[Any, Any]:
        return self.numpy() if dtype is None else self.numpy().astype(dtype, copy=False)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError(f"{self.name!r} is a scalar here, and has no length. For its values, call .torch().")
        return self.shape[0]

    def __repr__(self) -> str:
        facts = [" × ".join(map(str, self.shape)) or "scalar", self.dtype]
        if self._part.state != "weights":
            facts.append(self._part.state)
        if self.kind != "parameter":
            facts.append(self.kind)
        if self.tied_to is not None:
            facts.append(f"tied to {self.tied_to!r}")
        if not self._entry["readable"]:
            facts.append("lost")
        return f"<shardlens.Tensor {self.name!r}: {', '.join(facts)}>"

    def __reduce__(self) -> NoReturn:
        # A file of references would pass for a saved model until the checkpoint is deleted.
        raise TypeError(f"{self.name!r} has not been read, so it cannot be saved or copied. Call .torch() first.")


def _one_for_each_axis(index: object, axes: int) -> list[object]:
    indices: list[object] = list(index) if isinstance(index, tuple) else [index]
    ellipses = [place for place, one in enumerate(indices) if one is ...]
    named = len(indices) - len(ellipses)
    if named > axes or len(ellipses) > 1:
        raise IndexError(f"Too many indices for a tensor with {axes} dimensions.")
    place = ellipses[0] if ellipses else len(indices)
    return [*indices[:place], *[slice(None)] * (axes - named), *indices[place + 1 :]]


def _picked(entries: range, index: Any) -> Pick:
    if isinstance(index, slice):
        return entries[index]
    # As masks and lists of one, these would keep an axis that an integer drops.
    is_mask = isinstance(index, bool) or "bool" in str(getattr(index, "dtype", ""))
    if is_mask or getattr(index, "ndim", 0) != 0 or not hasattr(index, "__index__"):
        raise TypeError(f"Index with integers, slices and ..., not with {type(index).__name__}; or read it first.")
    if not -len(entries) <= operator.index(index) < len(entries):
        raise IndexError(f"Index {index} is outside a dimension of size {len(entries)}.")
    return entries[operator.index(index)]
