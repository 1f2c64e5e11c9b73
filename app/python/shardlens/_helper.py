"""The process that does the work, and how it is asked. See docs/protocol.md.

Each question hands the helper a socket of its own. So threads and forked processes can ask at once, and share
nothing that one of them could leave in disorder.
"""

from __future__ import annotations

import array
import json
import os
import socket
import struct
import subprocess
import threading
import weakref
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ._lanes import Lanes, socket_pair
from ._problems import Error, error, error_for, finding_from, warn
from ._program import PROGRAM
from ._progress import Progress, ProgressChoice, listener_for

_SECONDS_TO_END = 60  # a cancelled export removes its files first, perhaps on a host

# A fork must not copy the helper's end of a socket or a pipe, which would then not end when the helper does.
_handing_over = threading.RLock()


def _renew_lock() -> None:
    global _handing_over
    _handing_over = threading.RLock()


os.register_at_fork(
    before=lambda: _handing_over.acquire(), after_in_parent=lambda: _handing_over.release(), after_in_child=_renew_lock
)


def _end(process: subprocess.Popen[bytes], door: socket.socket, starter: int) -> None:
    """A forked process only lets go, and leaves the helper to the one that started it."""
    if os.getpid() == starter:
        door.shutdown(socket.SHUT_RDWR)
    else:
        process.returncode = 0  # not its child, so there is nothing to wait for
    with _handing_over:
        door.close()
    try:
        process.wait(_SECONDS_TO_END)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


class Helper:
    """One `shardlens-cli serve --python`. It ends with `close`, with its last reference, or with this process."""

    def __init__(self, progress: ProgressChoice) -> None:
        self._progress = progress
        self.known_messages: set[str] = set()  # of the findings that need no second warning
        with _handing_over:
            self._door, its_end = socket_pair(socket.SOCK_SEQPACKET)
            with its_end:
                try:
                    command = [PROGRAM, "serve", "--python"]
                    self._process = subprocess.Popen(command, stdin=its_end.fileno(), stdout=subprocess.DEVNULL)
                except OSError as failure:
                    self._door.close()
                    raise error("system", f"Cannot start {PROGRAM}: {failure.strerror}.") from failure
        self._finalizer = weakref.finalize(self, _end, self._process, self._door, os.getpid())

    @property
    def is_closed(self) -> bool:
        return not self._finalizer.alive

    def close(self) -> None:
        self._finalizer()

    def ask(self, words: Sequence[str], into: Sequence[memoryview] = ()) -> Any:
        """Returns the answer, once the buffers are filled."""
        if any("\0" in word for word in words):
            raise error("bad-usage", "A path or an option holds a null character.")
        question = b"".join(os.fsencode(word) + b"\0" for word in words)
        lanes = Lanes(into)
        with self._begin_conversation(lanes) as conversation:
            try:
                with suppress(ConnectionError):  # listening then tells why
                    conversation.sendall(struct.pack("=I", len(question)) + question, socket.MSG_NOSIGNAL)
                answer = self._listen(conversation)
            except BaseException:
                _cancel(conversation)
                lanes.await_end()
                raise
        lanes.await_end()
        if not lanes.are_filled():
            raise error("bad-answer", "Not all of the tensors' bytes arrived. Open the checkpoint again.")
        return answer

    def _begin_conversation(self, lanes: Lanes) -> socket.socket:
        with _handing_over:
            if self.is_closed:
                raise self._why_gone()
            conversation, its_end = socket_pair(socket.SOCK_STREAM)
            with its_end, lanes.opened() as its_lanes:
                rights = (socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [its_end.fileno(), *its_lanes]))
                with suppress(OSError):  # the conversation then ends at once, and listening tells why
                    self._door.sendmsg([b"?"], [rights], socket.MSG_NOSIGNAL)
        return conversation

    def _listen(self, conversation: socket.socket) -> Any:
        with conversation.makefile("rb") as lines, listener_for(self._progress) as show:
            while True:
                try:
                    line = lines.readline()
                except ConnectionError:
                    line = b""
                if not line.endswith(b"\n"):
                    raise self._why_gone()
                kind, payload = json.loads(line)
                if kind == "answer":
                    return payload
                if kind == "failure":
                    raise error_for(finding_from(payload))
                if kind == "progress":
                    show(Progress(**payload))
                elif payload["message"] not in self.known_messages:
                    warn(finding_from(payload))

    def _why_gone(self) -> Error:
        if self.is_closed:
            return error("bad-usage", "The checkpoint is closed. Read its tensors before that, or open it again.")
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        status = self._process.returncode or 0  # a forked process cannot learn it
        how = f"was killed by signal {-status}" if status < 0 else "has ended, or lacks file descriptors"
        return error(
            "helper-ended",
            f"The process that reads this checkpoint (shardlens-cli, {self._process.pid}) {how}. "
            "Open the checkpoint again.",
        )


def _cancel(conversation: socket.socket) -> None:
    """Waits until the work has stopped and cleaned up. A second Ctrl-C leaves it to do that by itself."""
    with suppress(OSError):
        conversation.shutdown(socket.SHUT_WR)
        while conversation.recv(1 << 16):
            pass
