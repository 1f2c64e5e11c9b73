"""The inputs in tests/data, and the answers that DeepSpeed and PEFT gave for them."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

from safetensors.torch import load_file

DATA = Path(__file__).resolve().parents[1] / "data"


@dataclass(frozen=True)
class Case:
    folder: Path

    def __str__(self):
        return self.name

    @property
    def name(self):
        return self.folder.name

    @property
    def facts(self):
        return json.loads((self.folder / "truth.json").read_text())

    def has(self, file):
        return (self.folder / file).exists()

    def truth(self, stem="truth"):
        return load_file(self.folder / f"{stem}.safetensors")

    def copy_to(self, target):
        return shutil.copytree(self.folder, target, ignore=shutil.ignore_patterns("truth*"))


def checkpoint(name):
    return Case(DATA / "checkpoints" / name)


def torch_save(name):
    return Case(DATA / "fsdp" / name)


CHECKPOINTS = [Case(file.parent) for file in sorted(DATA.glob("checkpoints/*/truth.json"))]
TORCH_SAVES = [Case(file.parent) for file in sorted(DATA.glob("fsdp/*/truth.json"))]
LORA_VARIANTS = [Case(file.parent) for file in sorted(DATA.glob("lora/*/live.bin"))]
