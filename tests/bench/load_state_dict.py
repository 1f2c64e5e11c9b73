"""Loads a state dict once, and prints what that took as JSON.

    load_state_dict.py WAY CHECKPOINT

WAY is the package whose `zero_to_fp32` does it, `lazy` for a loop over Shardlens's lazy one, or `floor`.
"""

import importlib
import json
import mmap
import os
import resource
import shlex
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch  # noqa: F401  # every way needs it, so it is not timed


def read_masters(checkpoint):
    """The least that any loader must do: two threads read the same bytes into new, huge pages."""

    def read(line):
        path, offset, size = shlex.split(line)
        memory = mmap.mmap(-1, int(size), mmap.MAP_PRIVATE)
        memory.madvise(14)  # MADV_HUGEPAGE
        with open(path, "rb") as file:
            assert os.preadv(file.fileno(), [memory], int(offset)) == int(size)
        return memory

    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(read, Path(checkpoint, "masters.txt").read_text().splitlines()))


def peak_of(process):
    return next(int(line.split()[1]) * 1024 for line in open(f"/proc/{process}/status") if line.startswith("VmHWM"))


def main(way, checkpoint):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    start = time.perf_counter()
    if way == "floor":
        load = read_masters
    else:
        script = importlib.import_module(f"{way.replace('lazy', 'shardlens')}.zero_to_fp32")
        load = script.get_fp32_state_dict_from_zero_checkpoint
    imported = time.perf_counter()
    if way == "lazy":
        loaded = [value.contiguous().shape for value in load(checkpoint, lazy_mode=True).values()]
    else:
        loaded = load(checkpoint)
    end = time.perf_counter()
    added = peak_of("self") - before
    tensors = sum(tensor.nbytes for tensor in set(loaded.values())) if isinstance(loaded, dict) else 0

    del loaded
    if way == "shardlens":  # once more, as the helper's own peak is gone when it ends
        with sys.modules["shardlens"].open(checkpoint) as opened:
            opened.state_dict()
            added += peak_of(opened._helper._process.pid)
    print(json.dumps({"call": end - imported, "import": imported - start, "added": added, "tensors": tensors}))


if __name__ == "__main__":
    main(*sys.argv[1:])
