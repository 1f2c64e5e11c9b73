"""Every dtype that torch saves is cast as torch casts it, or copied."""

import pytest
import torch
from cases import DATA
from judge import DTYPES, FORMATS, assert_same_bits, cast, load, load_export
from program import export


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("file", ["dtypes.pt", "dtypes.safetensors"])
def test_odd_dtypes(file, dtype, form, out):
    export(DATA / "torch" / file, out, "--dtype", dtype, "--format", form, "--allow-overflow")

    assert_same_bits(load_export(out, form), cast(load(DATA / "torch" / file), dtype))


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_16_bit_value_and_every_halfway_case(dtype, tmp_path, out):
    codes = torch.arange(-(2**15), 2**15, dtype=torch.int32)
    # The low half of an fp32 at, just below and just above where fp16 and bf16 round.
    tails = torch.tensor([0, 0x0FFF, 0x1000, 0x1001, 0x3000, 0x7FFF, 0x8000, 0x8001, 0xFFFF], dtype=torch.int32)
    tensors = {
        "fp16": codes.to(torch.int16).view(torch.float16),
        "bf16": codes.to(torch.int16).view(torch.bfloat16),
        "fp32": (codes[:, None] << 16 | tails).view(torch.float32),
    }
    torch.save(tensors, tmp_path / "values.pt")
    export(tmp_path / "values.pt", out, "--dtype", dtype, "--allow-overflow")

    assert_same_bits(load_export(out), cast(tensors, dtype))
