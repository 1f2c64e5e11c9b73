"""Inspects, reads and exports sharded training checkpoints, and runs nothing that is in them.

    with shardlens.open("output/checkpoint-2000") as checkpoint:
        rows = checkpoint["lm_head.weight"][5:9].torch()
        checkpoint.export("model", dtype="bf16", model_folder=True)

`shardlens.zero_to_fp32` has the functions of DeepSpeed's converter.
"""

from ._checkpoint import Checkpoint, history, open
from ._problems import CheckpointWarning, Error, Finding, NotFoundError, UsageError
from ._progress import Progress
from ._results import (
    Check,
    Diff,
    Difference,
    Export,
    Group,
    History,
    KnownExport,
    Model,
    Proof,
    Statistics,
    Stats,
    Step,
    Trace,
)
from ._tensor import Tensor

__all__ = [
    "Check",
    "Checkpoint",
    "CheckpointWarning",
    "Diff",
    "Difference",
    "Error",
    "Export",
    "Finding",
    "Group",
    "History",
    "KnownExport",
    "Model",
    "NotFoundError",
    "Progress",
    "Proof",
    "Statistics",
    "Stats",
    "Step",
    "Tensor",
    "Trace",
    "UsageError",
    "history",
    "open",
]

for _problem in (CheckpointWarning, Error, NotFoundError, UsageError):
    _problem.__module__ = __name__  # so that a traceback says shardlens.Error
