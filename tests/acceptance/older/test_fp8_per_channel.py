"""compressed-tensors, which transformers 4 runs on a CPU."""

import pytest
from fp8 import SETTINGS, assert_loads, save_as_trained, small_model
from program import export
from transformers import CompressedTensorsConfig


@pytest.mark.parametrize("kind", SETTINGS)
def test_each_weight_loads_as_its_code_times_its_scale(kind, tmp_path, out):
    export(save_as_trained(small_model(kind), tmp_path / "run"), out, "--model-folder", "--dtype", "fp8")
    assert_loads(out, kind, "fp8", quantization_config=CompressedTensorsConfig(run_compressed=False))
