"""What the kernel says of this test's own processes, and ways to harm files."""

import os
import time
from pathlib import Path


def helpers():
    children = [pid for task in Path("/proc/self/task").iterdir() for pid in text_of(task / "children").split()]
    return [int(pid) for pid in children if text_of(Path(f"/proc/{pid}/comm")) == "shardlens-cli\n"]


def text_of(path):
    try:
        return path.read_text()
    except OSError:  # it has just ended
        return ""


def is_running(pid):
    status = text_of(Path(f"/proc/{pid}/stat"))
    return status != "" and status.rpartition(")")[2].split()[0] != "Z"


def bytes_read_by(pid):
    return int(Path(f"/proc/{pid}/io").read_text().split()[1])


def open_descriptors(pid="self"):
    return len(os.listdir(f"/proc/{pid}/fd"))


def eventually(condition):
    for _ in range(3000):
        if condition():
            return True
        time.sleep(0.01)
    return False


def flip_bit_of(tensor, file):
    """In the first of its elements."""
    content = bytearray(file.read_bytes())
    content[content.index(tensor.flatten()[:8].numpy().tobytes())] ^= 1
    file.write_bytes(content)
