"""Takes tensors' bytes from pipes straight into their memory, on a thread for each pipe."""

from __future__ import annotations

import io
import os
import socket
import struct
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

_HEADER = struct.Struct("=qqq")  # which buffer, the offset in it, and the size
_MOST_LANES = 8
_BYTES_WORTH_A_LANE = 4 << 20


class Lanes:
    def __init__(self, buffers: Sequence[memoryview]) -> None:
        self._buffers = buffers
        self._wanted = sum(len(buffer) for buffer in buffers)
        self._received: list[int] = []
        self._threads: list[threading.Thread] = []

    @contextmanager
    def opened(self) -> Iterator[list[int]]:
        """Gives the helper's ends of the lanes, and closes our copies of those afterwards."""
        worthwhile = -(-self._wanted // _BYTES_WORTH_A_LANE)
        its_ends: list[int] = []
        with ExitStack() as handed_over:
            for lane in range(min(worthwhile, len(os.sched_getaffinity(0)), _MOST_LANES)):
                values, its_values = _pipe()
                its_ends.append(handed_over.enter_context(its_values).fileno())
                receipts, its_receipts = socket_pair(socket.SOCK_STREAM)
                its_ends.append(handed_over.enter_context(its_receipts).fileno())
                self._received.append(0)
                thread = threading.Thread(None, self._drain, "shardlens", (lane, values, receipts), daemon=True)
                thread.start()
                self._threads.append(thread)
            yield its_ends

    def await_end(self) -> None:
        """They end with the conversation. One that outlived it might free a tensor as Python exits, and abort."""
        for thread in self._threads:
            thread.join()

    def are_filled(self) -> bool:
        return sum(self._received) == self._wanted

    def _drain(self, lane: int, values: io.FileIO, receipts: socket.socket) -> None:
        header = memoryview(bytearray(_HEADER.size))
        with values, receipts:
            while _fill(header, values):
                number, offset, size = _HEADER.unpack(header)
                part = self._buffers[number][offset : offset + size]
                if not _fill(part, values):
                    return
                self._received[lane] += len(part)
                try:
                    receipts.send(b"\1", socket.MSG_NOSIGNAL)
                except ConnectionError:  # the read was cancelled
                    return


def socket_pair(kind: socket.SocketKind) -> tuple[socket.socket, socket.socket]:
    pair = socket.socketpair(socket.AF_UNIX, kind)
    for end in pair:
        end.setblocking(True)  # whatever socket.setdefaulttimeout says
    return pair


def _pipe() -> tuple[io.FileIO, io.FileIO]:
    reading, writing = os.pipe()
    return io.FileIO(reading, "r"), io.FileIO(writing, "w")


def _fill(buffer: memoryview, pipe: io.FileIO) -> bool:
    """False if the pipe ends first."""
    while buffer:
        count = pipe.readinto(buffer)
        if not count:
            return False
        buffer = buffer[count:]
    return True
