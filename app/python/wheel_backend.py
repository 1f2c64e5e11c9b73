"""Packs the package and the static programs into a wheel: for pip, and for `packaging/package`.

The usual backends would have to be downloaded first, which many clusters forbid.
"""

from __future__ import annotations

import argparse
import base64
import hashlib
import platform
import re
import subprocess
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]

METADATA = """\
Metadata-Version: 2.1
Name: shardlens
Version: {version}
Summary: Inspect, read and export DeepSpeed and FSDP checkpoints
License: GPL-3.0-or-later
Requires-Python: >=3.9
Classifier: Operating System :: POSIX :: Linux
Classifier: Typing :: Typed
Description-Content-Type: text/markdown

{manual}"""


def write_wheel(folder: Path, processor: str, programs: Mapping[str, Path], licences: Sequence[Path] = ()) -> str:
    """`programs` are by their processors. Those of other ones are for copying to hosts. Returns the wheel's name."""
    version = re.findall(r"project\(Shardlens VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text("utf-8"))[0]
    # A static program needs no C library, so it runs wherever pip finds one of these.
    platforms = [f"{system}_{processor}" for system in ("manylinux_2_17", "manylinux2014", "musllinux_1_1")]
    tags = "".join(f"Tag: py3-none-{name}\n" for name in platforms)
    info = f"shardlens-{version}.dist-info"

    executables = {
        "shardlens/bin/shardlens-cli"
        if its == processor
        else f"shardlens/lib/shardlens/static/shardlens-cli-{its}": path
        for its, path in programs.items()
    }
    copied = {
        **{f"shardlens/{path.name}": path for path in sorted(HERE.glob("shardlens/*.py"))},
        "shardlens/py.typed": HERE / "shardlens/py.typed",
        **executables,
        **{f"{info}/licenses/{path.name}": path for path in [ROOT / "LICENSE", *licences]},
    }
    written = {
        "METADATA": METADATA.format(version=version, manual=(ROOT / "docs/python.md").read_text("utf-8")),
        "WHEEL": f"Wheel-Version: 1.0\nGenerator: shardlens\nRoot-Is-Purelib: false\n{tags}",
        "entry_points.txt": "[console_scripts]\nshardlens-cli = shardlens.__main__:main\n",
    }
    files = {name: path.read_bytes() for name, path in copied.items()}
    files.update({f"{info}/{name}": text.encode() for name, text in written.items()})
    record = "".join(f"{name},sha256={digest_of(content)},{len(content)}\n" for name, content in files.items())
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()

    wheel_name = f"shardlens-{version}-py3-none-{'.'.join(platforms)}.whl"
    with zipfile.ZipFile(folder / wheel_name, "w") as wheel:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if name in executables else 0o100644) << 16
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return wheel_name


def digest_of(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: str | None = None) -> str:
    """pip calls this for a clone. It compiles the program for this machine only."""
    build = ROOT / "build/wheel"
    try:
        subprocess.run(["cmake", "--preset", "static", "-B", build, "-DSHARDLENS_WERROR=OFF"], cwd=ROOT, check=True)
        subprocess.run(["cmake", "--build", build, "--target", "shardlens-cli"], cwd=ROOT, check=True)
    except (OSError, subprocess.CalledProcessError) as failure:
        raise SystemExit(
            f"Cannot compile shardlens-cli: {failure}\nInstall the wheel instead, which needs no compiler; or run "
            "`packaging/install-packages build` in a clone first."
        ) from failure
    return write_wheel(Path(wheel_directory), platform.machine(), {platform.machine(): build / "bin/shardlens-cli"})


def main() -> None:
    parser = argparse.ArgumentParser(description="Writes a wheel for each static program.")
    parser.add_argument("programs", type=Path, help="the folder of the files shardlens-cli-PROCESSOR")
    parser.add_argument("out", type=Path)
    parser.add_argument("licences", type=Path, nargs="*", help="of the libraries in the programs")
    options = parser.parse_args()
    programs = {path.name.rpartition("-")[2]: path for path in sorted(options.programs.glob("shardlens-cli-*"))}
    for processor in programs:
        write_wheel(options.out, processor, programs, options.licences)


if __name__ == "__main__":
    main()
