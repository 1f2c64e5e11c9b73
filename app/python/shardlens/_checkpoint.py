"""An open checkpoint, and the commands."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from typing import TYPE_CHECKING, Literal, NoReturn

from . import _display
from ._helper import Helper
from ._memory import empty_tensor
from ._options import (
    Address,
    DTypeLike,
    Path,
    Paths,
    Texts,
    export_dtype,
    flags,
    path_word,
    path_words,
    shard_size,
    switches,
    texts,
)
from ._problems import Finding, error, findings_in, warn
from ._progress import ProgressChoice
from ._reader import Part, Reader
from ._results import Check, Diff, Export, Group, History, Model, Stats, diff_from, export_from, history_from
from ._tensor import State, Tensor

if TYPE_CHECKING:
    import torch


class Checkpoint(Mapping[str, Tensor]):
    """A mapping of names to lazy tensors, from `shardlens.open`. Threads and forked processes may share it."""

    def __init__(self, helper: Helper, address: Address, *, verify: bool, allow_damage: bool) -> None:
        opening = helper.ask(["command", "inspect", *address.words])
        self._helper, self._address = helper, address
        self._verify, self._allow_damage = verify, allow_damage
        self._reader = Reader(helper, opening["dtypes"], verify=verify, allow_damage=allow_damage)
        self._entries = {entry["name"]: entry for entry in opening["tensors"]}

        self.path: str = opening["path"]
        self.summary: str = opening["summary"]
        self.layout: str = opening["layout"]
        self.stage: int | None = opening["stage"]
        self.world_size: int = opening["world_size"]
        self.parallel: Mapping[str, int | None] = opening["parallel"]
        self.step: int | None = opening["step"]
        self.precision: str | None = opening["precision"]
        self.parameters: int = opening["parameters"]
        self.groups = tuple(Group(**group) for group in opening["groups"])
        self.models = tuple(Model(**model) for model in opening["models"])
        self.ties: Mapping[str, str] = opening["ties"]  # from each alias to its owner
        self.findings = findings_in(opening)

        self._owners = {alias: owner for alias, owner in self.ties.items() if owner in self._entries}
        helper.known_messages.update(finding.message for finding in self.findings)
        for finding in self.findings:
            warn(finding)

    def __getitem__(self, name: str) -> Tensor:
        entry = self._entries[name]
        whole = tuple(range(size) for size in entry["shape"])
        part = Part(self._owners.get(name, name), "weights", whole, self._reader.dtypes[entry["dtype"]])
        return Tensor(self._reader, entry, part)

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def state_dict(
        self, dtype: DTypeLike = None, *, state: State = "weights", exclude_frozen: bool = False
    ) -> dict[str, torch.Tensor]:
        """Reads all of it in one pass, under the proofs of an export. Tied names are one object."""
        tensors = self._tensors(exclude_frozen)
        if state in ("exp_avg", "exp_avg_sq"):
            tensors = self._those_with(state, tensors)
        parts = [tensor.state(state)._part_as(dtype) for tensor in tensors]
        read = self._reader.read(parts, empty_tensor, whole_model=True)
        return {tensor.name: values for tensor, values in zip(tensors, read)}

    def _tensors(self, exclude_frozen: bool) -> list[Tensor]:
        return [tensor for tensor in self.values() if not (exclude_frozen and tensor.kind == "frozen")]

    def _those_with(self, moment: State, tensors: list[Tensor]) -> list[Tensor]:
        having = [tensor for tensor in tensors if moment in tensor.states]
        if not having:
            raise error(
                "state-not-saved",
                f"{self.path} holds no {moment}: it was saved before the first step, without optimizer state, "
                "or by another optimizer than Adam.",
            )
        lacking = tuple(tensor.name for tensor in tensors if tensor.group is not None and moment not in tensor.states)
        if lacking:
            message = f"Some trained parameters have no {moment}, and are left out."
            warn(Finding("warning", "state-not-saved", message, tensors=lacking))
        return having

    def export(
        self,
        out: Path,
        *,
        dtype: DTypeLike = "fp32",
        format: Literal["safetensors", "bin", "lightning"] | None = None,
        max_shard_size: float | str | None = "5GB",
        ties: Literal["auto", "copy", "drop"] = "auto",
        state: State = "weights",
        model: str | None = None,
        names: Literal["published", "live"] | None = None,
        model_folder: bool = False,
        lora: Literal["adapter", "merge"] | None = None,
        lora_alpha: float | None = None,
        base: Path | None = None,
        steps: str | int | Iterable[int | str] | None = None,
        average: bool = False,
        exclude_frozen: bool = False,
        include: Texts | None = None,
        exclude: Texts | None = None,
        strip_prefix: Texts | None = None,
        dry_run: bool = False,
        verify: bool | None = None,
        allow_damage: bool | None = None,
        overwrite: bool = False,
        allow_overflow: bool = False,
        no_sync: bool = False,
        resume: bool = False,
        distributed: bool = False,
    ) -> Export:
        """As `shardlens-cli export`, with its options. `verify` and `allow_damage` default to those of `open`."""
        included = texts(include)
        if include is not None and not included:
            raise error("bad-selection", "include is empty, so no tensor would be exported. Leave it out for all.")
        options = flags(
            dtype=export_dtype(dtype),
            format=format,
            max_shard_size=shard_size(max_shard_size),
            ties=ties,
            state=state,
            model=model,
            names=names,
            lora=lora,
            lora_alpha=lora_alpha,
            base=path_words(base),
            steps=",".join(map(str, steps)) if isinstance(steps, Iterable) and not isinstance(steps, str) else steps,
            include=included,
            exclude=texts(exclude),
            strip_prefix=texts(strip_prefix),
        )
        options += switches(model_folder=model_folder, average=average, allow_overflow=allow_overflow)
        options += switches(exclude_frozen=exclude_frozen, dry_run=dry_run, overwrite=overwrite)
        options += switches(no_sync=no_sync, resume=resume, distributed=distributed)
        return self._write("export", out, options, verify, allow_damage)

    def universal(
        self,
        out: Path,
        *,
        exclude_frozen: bool = False,
        dry_run: bool = False,
        verify: bool | None = None,
        allow_damage: bool | None = None,
        overwrite: bool = False,
        no_sync: bool = False,
        resume: bool = False,
        distributed: bool = False,
    ) -> Export:
        """As `shardlens-cli universal`: a checkpoint that DeepSpeed resumes on another number of GPUs."""
        options = switches(exclude_frozen=exclude_frozen, dry_run=dry_run, overwrite=overwrite)
        options += switches(no_sync=no_sync, resume=resume, distributed=distributed)
        return self._write("universal", out, options, verify, allow_damage)

    def _write(
        self, command: str, out: Path, options: list[str], verify: bool | None, allow_damage: bool | None
    ) -> Export:
        proofs = switches(
            verify=self._verify if verify is None else verify,
            allow_damage=self._allow_damage if allow_damage is None else allow_damage,
        )
        destination = path_word(out)
        words = ["command", command, *self._address.words, destination, *options, *proofs]
        return export_from(self._helper.ask(words), destination)

    def check(self) -> Check:
        """Reads everything. What it finds is the result, and no exception."""
        report = self._helper.ask(["command", "check", *self._address.words])
        return Check(report["ok"], findings_in(report))

    def diff(self, other: Path | Checkpoint) -> Diff:
        """Compares names, shapes and values. This one is A, and the other B."""
        if not isinstance(other, Checkpoint):
            return diff_from(self._helper.ask(["command", "diff", *self._address.words, path_word(other)]))
        # Our helper opens it again, which gives the same files only if none has changed since.
        report = self._helper.ask(["compare", "inspect", other.path, *other._address.further_files])
        other._reader.verify_unchanged()
        return diff_from(report)

    def stats(self) -> Stats:
        return Stats(self._helper.ask(["command", "stats", *self._address.words]))

    def history(self, *, exports: Paths | None = None) -> History:
        """Of the run that this is a step of. `exports` are further folders to look for receipts in."""
        return _history(self._helper, self._address, exports)

    @property
    def closed(self) -> bool:
        return self._helper.is_closed

    def close(self) -> None:
        """Cancels what other threads are waiting for. Tensors that were read stay valid."""
        self._helper.close()

    def __enter__(self) -> Checkpoint:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    # A mapping would compare its values, which are not read. `diff` compares checkpoints.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return _display.as_text(self)

    def _repr_html_(self) -> str:
        return _display.as_html(self)

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "An open checkpoint cannot be pickled or copied. Save its state_dict(); "
            "in a worker that is spawned and not forked, open it again."
        )


def open(
    path: Path,
    *,
    tag: str | None = None,
    also: Paths | None = None,
    tp_rules: Path | None = None,
    threads: int | None = None,
    remote_prefix: str | None = None,
    copy_program: bool = False,
    verify: bool = False,
    allow_damage: bool = False,
    progress: ProgressChoice = None,
) -> Checkpoint:
    """Opens any path that the command line takes, with its options, and reads no weights.

    With `verify`, even the smallest read completes the checksums that cover it. `progress` is False for no bars, or
    a function that takes each `Progress`.
    """
    address = Address(path, tag, also, tp_rules, threads, remote_prefix, copy_program)
    helper = Helper(progress)
    try:
        return Checkpoint(helper, address, verify=verify, allow_damage=allow_damage)
    except BaseException:
        helper.close()
        raise


def history(
    path: Path,
    *,
    exports: Paths | None = None,
    tag: str | None = None,
    also: Paths | None = None,
    tp_rules: Path | None = None,
    threads: int | None = None,
    remote_prefix: str | None = None,
    copy_program: bool = False,
    progress: ProgressChoice = None,
) -> History:
    """As `Checkpoint.history`, for a run whose newest step need not open."""
    address = Address(path, tag, also, tp_rules, threads, remote_prefix, copy_program)
    with closing(Helper(progress)) as helper:
        return _history(helper, address, exports)


def _history(helper: Helper, address: Address, exports: Paths | None) -> History:
    return history_from(helper.ask(["command", "history", *address.words, *flags(exports=path_words(exports))]))
