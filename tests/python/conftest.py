import gc
import json
import shutil
import socket
import struct
import subprocess

import pytest
import torch
from cases import DATA
from processes import helpers

pytest.register_assert_rewrite("judge")


@pytest.fixture(autouse=True)
def nothing_is_left_behind():
    yield
    if helpers():
        gc.collect()  # an exception's traceback may still hold a checkpoint
    assert helpers() == []


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture(scope="session")
def huge(tmp_path_factory):
    """Zeros that take no disk, but seconds to read."""
    path, size = tmp_path_factory.mktemp("huge") / "huge.safetensors", 8 << 30
    header = json.dumps({"zeros": {"dtype": "F32", "shape": [size // 4096, 1024], "data_offsets": [0, size]}}).encode()
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(header)) + header)
        file.truncate(8 + len(header) + size)
    return path


@pytest.fixture
def flat(tmp_path):
    """Eight tensors under one checksum, as in a rank's file, and their values."""
    whole = torch.randn(8, 500, 1000, generator=torch.Generator().manual_seed(0))
    tensors = {f"layer{i}": whole[i] for i in range(8)}
    torch.save(tensors, tmp_path / "flat.bin")
    return tmp_path / "flat.bin", tensors


@pytest.fixture
def host(tmp_path, monkeypatch):
    """A real sshd, which any host name reaches. Gives its home, where `output` is a run."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    folder = tmp_path / "host"
    with subprocess.Popen([DATA.parent / "support/ssh-host", folder, str(port)], stderr=subprocess.PIPE) as server:
        server.stderr.readline()  # that it listens
        shutil.copytree(DATA / "runs/sft-faulty", folder / "home/output")
        monkeypatch.setenv("SHARDLENS_SSH", str(folder / "ssh"))
        yield folder / "home"
        server.terminate()
