"""Shards and their index are laid out as huggingface_hub lays them out."""

import pytest
from cases import checkpoint
from huggingface_hub import split_torch_state_dict_into_shards
from judge import FILE_NAMES, FORMATS, cast, load, read_index
from program import export
from safetensors.torch import save_file

LIMIT = 3000


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("name", ["z3-bf16-w3", "z3-shared-weights", "moe-z2-bf16-w4-ep2"])
def test_the_index_describes_the_shards(name, form, saved, out):
    case = checkpoint(name)
    export(saved(case), out, "--dtype", "bf16", "--format", form, "--max-shard-size", LIMIT)

    index = read_index(out, form)
    stem, suffix = FILE_NAMES[form].split(".")
    files = sorted(file.name for file in out.glob(f"*.{suffix}"))
    assert files == [f"{stem}-{n:05}-of-{len(files):05}.{suffix}" for n in range(1, len(files) + 1)]
    assert index["weight_map"] == {name: file for file in files for name in load(out / file)}

    shared = case.facts["ties"] if form == "bin" else {}
    sizes = {name: t.nbytes for name, t in cast(case.truth(), "bf16").items() if name not in shared}
    assert index["metadata"]["total_size"] == sum(sizes.values())
    for file in files:
        held = [size for name, size in sizes.items() if index["weight_map"][name] == file]
        assert len(held) == 1 or sum(held) <= LIMIT, file


@pytest.mark.parametrize("limit", [2_000, 7_000, 30_000])
def test_the_split_is_huggingface_hubs(limit, tmp_path, out):
    weights = dict(sorted(checkpoint("llama-z1-bf16-w4-tp2").truth().items()))
    save_file(weights, tmp_path / "weights.safetensors")
    export(tmp_path / "weights.safetensors", out, "--max-shard-size", limit)

    split = split_torch_state_dict_into_shards(weights, max_shard_size=limit)
    assert read_index(out, "safetensors") == {"metadata": split.metadata, "weight_map": split.tensor_to_filename}
