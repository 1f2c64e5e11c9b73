"""A tensor that torch saved as a view of a storage exports in its logical order."""

import itertools
import random

import pytest
import torch
from cases import DATA
from judge import DTYPES, assert_same_bits, cast, load, load_export
from program import export, run
from safetensors.torch import save_file

# Elements of 1, 2, 4 and 8 bytes, both those that are cast and those that are copied.
ELEMENTS = [torch.uint8, torch.int16, torch.bfloat16, torch.float32, torch.float64, torch.int64, torch.complex64]

# Tens of MB, in sizes that no tile or piece divides.
LARGE = {
    "transposed": (torch.float32, (2503, 3001), lambda t: t.t()),
    "transposed-16-bit": (torch.bfloat16, (4096, 4096), lambda t: t.t()),
    "transposed-8-bit": (torch.uint8, (4099, 5003), lambda t: t.t()),
    "transposed-64-bit": (torch.int64, (1511, 2003), lambda t: t.t()),
    "transposed-to-three-long-rows": (torch.float32, (2_000_003, 3), lambda t: t.t()),
    "transposed-to-three-columns": (torch.float32, (3, 2_000_003), lambda t: t.t()),
    "transposed-window": (torch.float32, (2503, 3001), lambda t: t[7:-5:2, 11:-3].t()),
    "experts-transposed": (torch.bfloat16, (7, 1201, 1409), lambda t: t.transpose(1, 2)),
    "axes-reversed": (torch.float32, (131, 211, 223), lambda t: t.permute(2, 1, 0)),
    "outer-axes-swapped": (torch.float32, (131, 211, 223), lambda t: t.transpose(0, 1)),
    "channels-last": (torch.float32, (701, 3, 3, 907), lambda t: t.permute(0, 3, 1, 2)),
    "every-third-column": (torch.float32, (2503, 3001), lambda t: t[:, 1::3]),
    "far-apart-columns": (torch.float32, (301, 30_011), lambda t: t[:, 5::9001].t()),
    "expanded-row": (torch.float32, (1, 3001), lambda t: t.expand(2003, -1)),
    "expanded-column": (torch.float32, (2003, 1), lambda t: t.expand(-1, 3001)),
}


def noise(shape, element):
    if element.is_floating_point or element.is_complex:
        return torch.randn(shape, dtype=element)
    return torch.randint(torch.iinfo(element).min, torch.iinfo(element).max, shape, dtype=element)


def views_of(base):
    """Several cuts of the tensor, each with its axes in every order."""
    axes = range(base.dim())
    cuts = {"whole": base, "inside": base[(slice(1, -1),) * base.dim()]}
    for axis in axes:
        before = (slice(None),) * axis
        cuts[f"stepped-{axis}"] = base[(*before, slice(1, None, 2))]
        cuts[f"one-wide-{axis}"] = base.narrow(axis, 2, 1)
        cuts[f"expanded-{axis}"] = base.narrow(axis, 1, 1).expand(base.shape)
    return {
        f"{name}/{''.join(map(str, order))}": cut.permute(order)
        for name, cut in cuts.items()
        for order in itertools.permutations(axes)
    }


def assert_exports(tensors, dtype, folder, *options):
    torch.save(tensors, folder / "views.pt")
    export(folder / "views.pt", folder / "out", "--dtype", dtype, "--overwrite", *options)
    assert_same_bits(load_export(folder / "out"), cast(tensors, dtype))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("file", ["views.pt", "views-protocol4.pt", "views-legacy.pt"])
def test_stored_views(file, dtype, out):
    export(DATA / "torch" / file, out, "--dtype", dtype)

    assert_same_bits(load_export(out), load(DATA / f"torch/views-as-{dtype}.safetensors"))


@pytest.mark.parametrize("element", ELEMENTS, ids=str)
@pytest.mark.parametrize("shape", [(67, 131), (64, 128), (5, 33, 18), (4, 7, 3, 9)], ids=str)
def test_cuts_in_every_order_of_axes(shape, element, tmp_path):
    assert_exports(views_of(noise(shape, element)), "fp32", tmp_path)


@pytest.mark.parametrize("element", ELEMENTS, ids=str)
def test_arbitrary_strides_that_may_overlap(element, tmp_path):
    choose, storage = random.Random(0), noise((100_000,), element)
    tensors = {}
    for _ in range(100):
        shape = [choose.choice([1, 2, 3, 8, 17]) for _ in range(choose.randint(2, 4))]
        strides = [choose.choice([0, 1, 1, 2, 3, 8, 17, 64, 1025]) for _ in shape]
        offset = choose.randrange(100)
        tensors[f"{shape} by {strides} from {offset}"] = storage.as_strided(shape, strides, offset)
    assert_exports(tensors, "fp16", tmp_path)


@pytest.mark.parametrize("name", LARGE)
def test_large_views(name, tmp_path):
    element, shape, view = LARGE[name]
    tensors = {name: view(noise(shape, element))}

    assert_exports(tensors, "fp32", tmp_path, "--threads", 1)
    assert_exports(tensors, "bf16", tmp_path, "--threads", 3)


def test_diff_reads_a_view_in_its_logical_order(tmp_path):
    view = noise((1009, 1201), torch.float32).t()
    torch.save({"weight": view}, tmp_path / "view.pt")
    save_file({"weight": view.contiguous()}, tmp_path / "dense.safetensors")

    run("diff", tmp_path / "view.pt", tmp_path / "dense.safetensors", status=0)
