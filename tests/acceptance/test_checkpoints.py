"""Every real checkpoint exports to the weights that its live engine held."""

import pytest
from cases import CHECKPOINTS, checkpoint
from judge import DTYPES, FILE_NAMES, FORMATS, assert_same_bits, cast, load, load_export
from program import export


@pytest.mark.parametrize("shard_size", ["none", "2KB"])
@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("case", CHECKPOINTS, ids=str)
def test_weights_are_torchs_cast_of_the_truth(case, dtype, form, shard_size, saved, out):
    export(saved(case), out, "--dtype", dtype, "--format", form, "--max-shard-size", shard_size)

    wanted = cast(case.truth(), dtype)
    is_sharded = shard_size == "2KB" and sum(t.nbytes for t in wanted.values()) > 2000
    assert (out / FILE_NAMES[form]).exists() != is_sharded
    assert_same_bits(load_export(out, form), wanted)
    if form == "bin":
        assert_same_bits(load_export(out, form, mmap=True), wanted)


@pytest.mark.parametrize("shard_size", ["none", "2KB"])
@pytest.mark.parametrize("case", [case for case in CHECKPOINTS if case.facts["ties"]], ids=str)
def test_tied_names_and_no_others_are_one_object_in_bin(case, shard_size, saved, out):
    export(saved(case), out, "--format", "bin", "--max-shard-size", shard_size)

    tensors, ties = load_export(out, "bin"), case.facts["ties"]
    for alias, owner in ties.items():
        assert tensors[alias] is tensors[owner], alias
    storages = [t.untyped_storage().data_ptr() for name, t in tensors.items() if name not in ties and t.numel()]
    assert len(set(storages)) == len(storages)


def test_dropping_ties_keeps_their_owners(saved, out):
    case = checkpoint("z3-shared-weights")
    export(saved(case), out, "--ties", "drop")

    assert_same_bits(load_export(out), {n: t for n, t in case.truth().items() if n not in case.facts["ties"]})


@pytest.mark.parametrize("suffix", [".safetensors", ".bin", ".pt", ".pth"])
def test_a_file_name_chooses_the_format(suffix, saved, tmp_path):
    case, file = checkpoint("z3-bf16-w3"), tmp_path / f"weights{suffix}"
    export(saved(case), file, "--dtype", "bf16")

    assert_same_bits(load(file), cast(case.truth(), "bf16"))


@pytest.mark.parametrize("moment", ["exp_avg", "exp_avg_sq"])
@pytest.mark.parametrize("case", [case for case in CHECKPOINTS if case.has("truth-moments.safetensors")], ids=str)
def test_moments_are_the_optimizers(case, moment, saved, out):
    export(saved(case), out, "--state", moment, "--ties", "drop")

    moments, suffix = case.truth("truth-moments"), f":{moment}"
    assert_same_bits(load_export(out), {n.removesuffix(suffix): t for n, t in moments.items() if n.endswith(suffix)})


@pytest.mark.parametrize(("name", "dtype"), [("z2-bf16-w3", "bf16"), ("z2-fp16-w4-round-robin", "fp16")])
def test_the_module_copy_is_the_rounded_master(name, dtype, saved, out):
    case = checkpoint(name)
    export(saved(case), out, "--state", "module")

    truth = case.truth()
    parameters = {name: t for name, t in truth.items() if name not in case.facts["buffers"]}
    assert_same_bits(load_export(out), cast(truth | cast(parameters, dtype), "fp32"))
