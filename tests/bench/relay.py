"""A slow network on loopback, for the benchmark."""

import queue
import socket
import threading
import time

LOOPBACK = "127.0.0.1"


def free_port():
    with socket.create_server((LOOPBACK, 0)) as probe:
        return probe.getsockname()[1]


class Relay:
    """Passes connections on to a port, and keeps the count of their bytes, both ways, in a file."""

    def __init__(self, target_port, count_file, bits_per_second):
        self.target_port, self.count_file, self.bytes_per_second = target_port, count_file, bits_per_second / 8
        self.round_trip = 0
        self.count, self.lock = 0, threading.Lock()
        self.listener = socket.create_server((LOOPBACK, 0))
        self.port = self.listener.getsockname()[1]
        self.add(0)
        start(self.accept)

    def add(self, count):
        with self.lock:
            self.count += count
            draft = self.count_file.with_suffix(".draft")
            draft.write_text(str(self.count))
            draft.replace(self.count_file)

    def accept(self):
        while True:
            near, _ = self.listener.accept()
            time.sleep(self.round_trip)  # TCP's own handshake
            far = socket.create_connection((LOOPBACK, self.target_port))
            for source, sink in ((near, far), (far, near)):
                sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                under_way = queue.Queue()
                start(self.take_in, source, under_way)
                start(self.hand_on, under_way, sink)

    def take_in(self, source, under_way):
        free_at = 0
        try:
            while packet := source.recv(8192):
                free_at = max(free_at, time.monotonic()) + len(packet) / self.bytes_per_second
                under_way.put((free_at + self.round_trip / 2, packet))
        except ConnectionError:
            pass
        under_way.put((free_at, b""))

    def hand_on(self, under_way, sink):
        try:
            for due, packet in iter(under_way.get, None):
                time.sleep(max(due - time.monotonic(), 0))
                if not packet:
                    return sink.shutdown(socket.SHUT_WR)
                self.add(len(packet))
                sink.sendall(packet)
        except OSError:
            pass


def start(work, *arguments):
    threading.Thread(target=work, args=arguments, daemon=True).start()
