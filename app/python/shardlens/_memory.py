"""Empty arrays of numpy and torch, with their bytes laid open for a read to fill."""

from __future__ import annotations

import ctypes
import mmap
from typing import TYPE_CHECKING, Any, NamedTuple

from ._problems import error

if TYPE_CHECKING:
    import numpy
    import torch


class DType(NamedTuple):
    name: str  # "bf16"
    torch_name: str  # "bfloat16", which is also numpy's if it has one
    size: int
    floating: bool


def torch_dtype(dtype: DType) -> torch.dtype:
    import torch

    found = getattr(torch, dtype.torch_name, None)
    if not isinstance(found, torch.dtype):
        raise error("bad-usage", f"torch {torch.__version__} has no {dtype.torch_name}. Use a later one, or export.")
    return found


def numpy_has(dtype: DType) -> bool:
    return not dtype.name.startswith(("bf16", "fp8", "fp4", "complex32"))


def empty_array(shape: tuple[int, ...], dtype: DType) -> tuple[numpy.ndarray[Any, Any], memoryview]:
    import numpy

    if not numpy_has(dtype):
        raise error("bad-usage", f"numpy has no {dtype.torch_name}. Use .torch().")
    array = numpy.empty(shape, dtype.torch_name)
    return array, array.reshape(-1).view("uint8").data


def empty_tensor(shape: tuple[int, ...], dtype: DType) -> tuple[torch.Tensor, memoryview]:
    import torch

    tensor = torch.empty(shape, dtype=torch_dtype(dtype), device="cpu")
    if type(tensor) is not torch.Tensor or tensor.dtype != torch_dtype(dtype) or tensor.device.type != "cpu":
        raise error("bad-usage", "Something, such as deepspeed.zero.Init, has changed torch.empty. Read outside it.")
    size = tensor.numel() * dtype.size
    if size == 0:
        return tensor, memoryview(b"")
    _ask_for_huge_pages(tensor.data_ptr(), size)
    memory: Any = (ctypes.c_char * size).from_address(tensor.data_ptr())
    memory.owner = tensor  # a cancelled read may still be writing to it
    return tensor, memoryview(memory).cast("B")


def _ask_for_huge_pages(address: int, size: int) -> None:
    """As numpy does and torch does not. Most of a large read's time would go to faults on small pages."""
    if size >= 4 << 20:
        start = address + -address % mmap.PAGESIZE
        madv_hugepage = 14  # a Python that was built for old systems lacks the name
        _libc.madvise(ctypes.c_void_p(start), ctypes.c_size_t(address + size - start), madv_hugepage)


_libc = ctypes.CDLL(None)
