"""The functions of DeepSpeed's `deepspeed.utils.zero_to_fp32`, with their names, arguments and defaults.

They run no pickled code, and hold the weights to the proofs of an export. `allow_damage`, which DeepSpeed's lack,
turns a proof that fails into a warning.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import closing
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from ._checkpoint import open as open_checkpoint
from ._helper import Helper
from ._memory import empty_tensor, torch_dtype
from ._options import DTypeLike, Path, flags, output_dtype, path_word, shard_size, switches
from ._problems import Finding, error, warn
from ._tensor import Tensor

if TYPE_CHECKING:
    import torch

__all__ = [
    "GatheredTensor",
    "convert_zero_checkpoint_to_fp32_state_dict",
    "convert_zero_checkpoint_to_state_dict",
    "get_fp32_state_dict_from_zero_checkpoint",
    "load_state_dict_from_zero_checkpoint",
    "to_torch_tensor",
]

Module = TypeVar("Module", bound="torch.nn.Module")


class GatheredTensor:
    """A value of a lazy state dict. `contiguous()` reads it."""

    # Below stage 3 DeepSpeed's are real tensors, so scripts call these too. None of them changes its tensor.
    _READS_FIRST = frozenset({"bfloat16", "clone", "cpu", "cuda", "detach", "float", "half", "numpy", "to"})

    def __init__(self, tensor: Tensor) -> None:
        import torch

        self._tensor = tensor
        self.shape = torch.Size(tensor.shape)
        self.dtype = torch_dtype(tensor._part_as("fp32").dtype)

    def contiguous(self) -> torch.Tensor:
        return self._tensor.torch("fp32")

    def numel(self) -> int:
        return self.shape.numel()

    def __getattr__(self, name: str) -> Any:
        if name in self._READS_FIRST:
            return getattr(self.contiguous(), name)
        raise AttributeError(f"A lazy tensor has no {name!r}. Call .contiguous() to read it.")

    def __repr__(self) -> str:
        return f"<GatheredTensor {self._tensor.name!r}: {list(self.shape)}, {self.dtype}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("A lazy state dict holds no weights to save or copy. Pass it through to_torch_tensor first.")


def _path_and_tag(checkpoint_dir: Path, tag: Path | None) -> tuple[Path, str | None]:
    """DeepSpeed joins the two, so the folder may be empty, and the tag a path."""
    if tag is not None and (os.path.isabs(tag) or not os.fspath(checkpoint_dir)):
        return tag, None
    return os.fspath(checkpoint_dir) or os.curdir, None if tag is None else os.fspath(tag)


def get_fp32_state_dict_from_zero_checkpoint(
    checkpoint_dir: Path,
    tag: str | None = None,
    exclude_frozen_parameters: bool = False,
    lazy_mode: bool = False,
    *,
    allow_damage: bool = False,
) -> dict[str, Any]:
    """Every float as fp32, and tied names as one object.

    With `lazy_mode` the values are `GatheredTensor`s, and the checkpoint stays open for as long as one of them lives.
    """
    path, tag = _path_and_tag(checkpoint_dir, tag)
    if not lazy_mode:
        with open_checkpoint(path, tag=tag, allow_damage=allow_damage) as checkpoint:
            return checkpoint.state_dict("fp32", exclude_frozen=exclude_frozen_parameters)

    # A lazy tensor may be the only one that is read, so it cannot leave its checksums to later reads.
    checkpoint = open_checkpoint(path, tag=tag, verify=True, allow_damage=allow_damage)
    try:
        tensors = checkpoint._tensors(exclude_frozen_parameters)
        # An incomplete model is refused now, and not halfway through the caller's loop.
        lost = [tensor._part for tensor in tensors if not tensor._entry["readable"]]
        checkpoint._reader.read(lost[:1], empty_tensor, whole_model=True)
        by_part = {tensor._part: GatheredTensor(tensor) for tensor in reversed(tensors)}
        return {tensor.name: by_part[tensor._part] for tensor in tensors}
    except BaseException:
        checkpoint.close()
        raise


def to_torch_tensor(
    state_dict: Mapping[str, Any], return_empty_tensor: bool = False, dtype: DTypeLike = None
) -> dict[str, torch.Tensor]:
    """Reads the lazy values, and casts the floats. Names that shared a value still do."""
    name_of_dtype = None if dtype is None else output_dtype(dtype)
    import torch

    def converted(value: Any) -> torch.Tensor:
        if isinstance(value, GatheredTensor):
            part = value._tensor._part_as(name_of_dtype or "fp32")
            return torch.empty(part.shape, dtype=torch_dtype(part.dtype))
        target = getattr(torch, name_of_dtype) if name_of_dtype and value.dtype.is_floating_point else value.dtype
        return torch.empty(value.shape, dtype=target) if return_empty_tensor else value.contiguous().to(target)

    items = list(state_dict.items())
    distinct = {id(value): value for _, value in items}
    lazy = [value for value in distinct.values() if isinstance(value, GatheredTensor)]
    results = {} if return_empty_tensor else _read_together(lazy, name_of_dtype or "fp32")
    results.update({key: converted(value) for key, value in distinct.items() if key not in results})
    return {name: results[id(value)] for name, value in items}


def _read_together(values: list[GatheredTensor], dtype: str) -> dict[int, torch.Tensor]:
    """By their ids, with one pass over each checkpoint."""
    results: dict[int, torch.Tensor] = {}
    for reader in dict.fromkeys(value._tensor._reader for value in values):
        own = [value for value in values if value._tensor._reader is reader]
        results.update(zip(map(id, own), reader.read([value._tensor._part_as(dtype) for value in own], empty_tensor)))
    return results


def load_state_dict_from_zero_checkpoint(
    model: Module, checkpoint_dir: Path, tag: str | None = None, *, allow_damage: bool = False
) -> Module:
    """Moves the model to the CPU, and loads the weights into it. Names that do not fit are a warning."""
    state_dict = get_fp32_state_dict_from_zero_checkpoint(checkpoint_dir, tag, allow_damage=allow_damage)
    model = model.cpu()
    fit = model.load_state_dict(state_dict, strict=False)
    missing, unexpected = tuple(getattr(fit, "missing_keys", ())), tuple(getattr(fit, "unexpected_keys", ()))
    if state_dict and set(state_dict) <= set(unexpected):
        raise error(
            "config-mismatch",
            f"Nothing was loaded: the names in {checkpoint_dir} are like {unexpected[0]!r}, and the model's like "
            f"{next(iter(model.state_dict()), '')!r}. Pass the module that was trained, with its wrappers.",
        )
    if missing:
        message = f"{checkpoint_dir} lacks some of the model's tensors, which keep the values that they had."
        warn(Finding("warning", "partial-model", message, tensors=missing))
    if unexpected:
        message = f"The model has no place for some tensors of {checkpoint_dir}, which were not loaded."
        warn(Finding("warning", "no-place", message, tensors=unexpected))
    return model


def convert_zero_checkpoint_to_state_dict(
    checkpoint_dir: Path,
    output_dir: Path,
    dtype: DTypeLike,
    max_shard_size: float | str | None = "5GB",
    safe_serialization: bool = False,
    tag: str | None = None,
    exclude_frozen_parameters: bool = False,
    *,
    allow_damage: bool = False,
) -> None:
    """As `shardlens-cli zero_to_torch`: streams to `pytorch_model.bin` or `model.safetensors`, and needs no torch."""
    path, tag = _path_and_tag(checkpoint_dir, tag)
    words = ["command", "zero_to_torch", path_word(path), path_word(output_dir)]
    words += flags(dtype=output_dtype(dtype), tag=tag) + switches(allow_damage=allow_damage)
    words += ["--max_shard_size", shard_size(max_shard_size)]
    if safe_serialization:
        words.append("--safe_serialization")
    if exclude_frozen_parameters:
        words.append("--exclude_frozen_parameters")
    with closing(Helper(progress=None)) as helper:
        helper.ask(words)


def convert_zero_checkpoint_to_fp32_state_dict(
    checkpoint_dir: Path,
    output_dir: Path,
    max_shard_size: float | str | None = "5GB",
    safe_serialization: bool = False,
    tag: str | None = None,
    exclude_frozen_parameters: bool = False,
    *,
    allow_damage: bool = False,
) -> None:
    """The same, in fp32."""
    convert_zero_checkpoint_to_state_dict(
        checkpoint_dir,
        output_dir,
        "fp32",
        max_shard_size,
        safe_serialization,
        tag,
        exclude_frozen_parameters,
        allow_damage=allow_damage,
    )
