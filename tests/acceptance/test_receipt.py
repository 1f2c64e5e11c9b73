"""The receipt's checksums, against Python's own zlib."""

import json
import zlib

import pytest
from cases import DATA
from program import run


@pytest.mark.parametrize("form", ["safetensors", "bin"])
def test_each_file_has_zlibs_crc(form, tmp_path):
    out = tmp_path / "out"
    source = DATA / "checkpoints/trainer-qwen2-z3-w2"
    run("export", source, out, "--model-folder", "--format", form, "--max-shard-size", "20KB", "--dtype", "bf16")
    receipt = json.loads((out / "shardlens-receipt.json").read_text())
    found = {f.name: f"{zlib.crc32(f.read_bytes()):08x}" for f in out.iterdir() if f.name != "shardlens-receipt.json"}
    assert {entry["name"]: entry["crc32"] for entry in receipt["files"]} == found
