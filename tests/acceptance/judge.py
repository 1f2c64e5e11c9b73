"""Reads exports with torch and safetensors, and compares them with what torch computes."""

import json

import torch
from safetensors.torch import load_file

DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
FILE_NAMES = {"safetensors": "model.safetensors", "bin": "pytorch_model.bin"}
FORMATS = list(FILE_NAMES)


def load(file, mmap=False):
    return load_file(file) if file.suffix == ".safetensors" else torch.load(file, weights_only=True, mmap=mmap)


def read_index(folder, form):
    return json.loads((folder / f"{FILE_NAMES[form]}.index.json").read_text())


def load_export(folder, form="safetensors", mmap=False):
    """Every tensor, found as a loader finds it: in the one file, or else through the index."""
    if (folder / FILE_NAMES[form]).exists():
        return load(folder / FILE_NAMES[form], mmap)
    homes = read_index(folder, form)["weight_map"]
    shards = {file: load(folder / file, mmap) for file in set(homes.values())}
    assert {(name, file) for file, shard in shards.items() for name in shard} == set(homes.items())
    return {name: shards[file][name] for name, file in homes.items()}


def cast(tensors, dtype):
    """Only floating-point tensors are cast."""
    return {name: t.to(DTYPES[dtype]) if t.is_floating_point() else t for name, t in tensors.items()}


def bytes_of_elements(tensor):
    dense = torch.empty(tensor.shape, dtype=tensor.dtype).copy_(tensor.detach())
    return dense.view(-1).view(torch.uint8).view(tensor.numel(), tensor.element_size())


def assert_same_bits(got, wanted):
    """Any NaN equals any other, as torch's scalar and vector casts give different ones."""
    assert sorted(got) == sorted(wanted)
    for name, expected in wanted.items():
        actual = got[name]
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), name
        ours, theirs = bytes_of_elements(actual), bytes_of_elements(expected)
        if torch.equal(ours, theirs):
            continue
        wrong = (ours != theirs).any(dim=1).view(expected.shape) & ~(actual.isnan() & expected.isnan())
        count = int(wrong.sum())
        assert count == 0, f"{name}: {count} of {wrong.numel()} are wrong, first at {wrong.nonzero()[0].tolist()}"
