"""Inspects, reads and exports sharded training checkpoints, and runs nothing that is in them.

    with shardlens.open("output/checkpoint-2000") as checkpoint:
        rows = checkpoint["lm_head.weight"][5:9].torch()
        checkpoint.export("model", dtype="bf16", model_folder=True)

`shardlens.zero_to_fp32` has the functions of DeepSpeed's converter.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._public import *  # noqa: F403
else:
    # The names load on first use, as `shardlens-cli` starts through this package and needs none of them.
    def __getattr__(name: str) -> object:
        if name == "__all__" or not name.startswith("_"):
            public = importlib.import_module("._public", __name__)
            if name in ("__all__", *public.__all__):
                return getattr(public, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return list(__getattr__("__all__"))
