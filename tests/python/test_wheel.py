"""The wheels and the manual, tried as a new user would."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from cases import DATA, checkpoint
from judge import assert_same_bits, load_export

ROOT = DATA.parents[1]
WHEELS = Path(os.environ["WHEELS"])
EXAMPLES = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
EXAMPLES += re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_oldest_python_needs_nothing_else(tmp_path, out):
    case, scripts = checkpoint("z3-bf16-w3"), tmp_path / "any folder/bin"
    empty = {"cwd": tmp_path, "env": {"PATH": str(scripts)}}
    run(os.environ["BARE_PYTHON"], "-m", "venv", scripts.parent, **empty)
    run("pip", "install", "--no-index", "--find-links", WHEELS, "shardlens", **empty)
    script = """
import sys, shardlens, shardlens.zero_to_fp32 as script
script.convert_zero_checkpoint_to_fp32_state_dict(*sys.argv[1:])
with shardlens.open(sys.argv[1]) as opened:
    print(sys.version_info[:2], opened.check().ok, opened.diff(sys.argv[2]).equal, len(opened.history().steps), opened)
    print(opened["embed.weight"][1:3].stats().nan, len(opened.stats()), opened.export("again").published)
    try:
        opened["gain"].torch()
    except ImportError as error:
        print(error)
"""
    said = run("python", "-c", script, case.folder, out, **empty)
    assert said.startswith("(3, 9) True True 2 ") and said.endswith("No module named 'torch'\n")
    assert_same_bits(load_export(out, "bin"), case.truth())
    assert "no problems" in run("shardlens-cli", "check", "again", **empty)


def test_importing_it_loads_neither_numpy_nor_torch():
    script = "import sys, shardlens, shardlens.zero_to_fp32; print({'numpy', 'torch'} & set(sys.modules))"
    assert run(sys.executable, "-c", script) == "set()\n"


def test_the_wheel_for_arm_works_under_emulation(tmp_path):
    (wheel,) = WHEELS.glob("*aarch64.whl")
    platform = ["--platform", "manylinux2014_aarch64", "--only-binary", ":all:", "--python-version", "3.9"]
    run(sys.executable, "-m", "pip", "install", "--no-index", "--target", tmp_path, *platform, wheel)
    assert "shardlens/lib/shardlens/static/shardlens-cli-x86_64" in zipfile.ZipFile(wheel).namelist()
    program = tmp_path / "shardlens/bin/shardlens-cli"
    real = program.rename(tmp_path / "real")
    program.write_text(f'#!/bin/sh\nexec qemu-aarch64 {real} "$@"\n')
    program.chmod(0o755)

    case = checkpoint("z3-bf16-w3")
    script = "import sys, shardlens; print(shardlens.open(sys.argv[1])['embed.weight'][::9].numpy().tolist())"
    said = run(sys.executable, "-c", script, case.folder, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert said == f"{case.truth()['embed.weight'][::9].tolist()}\n"


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_the_manuals_examples_run_as_written(example, host, tmp_path):
    shutil.copytree(DATA / "runs/sft-faulty", tmp_path / "output")
    assert run(sys.executable, "-c", example, cwd=tmp_path)
