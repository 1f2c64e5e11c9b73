"""The names of the package `shardlens`."""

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
