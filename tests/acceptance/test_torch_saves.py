"""What PyTorch's ranks saved exports to the weights that the live model held."""

import json

import pytest
import torch
import torch.distributed.checkpoint as dcp
from cases import TORCH_SAVES, torch_save
from judge import assert_same_bits, cast, load_export
from models import build, load_model, logits
from program import export, run
from torch import nn
from torch.distributed.checkpoint._extension import StreamTransformExtension
from torch.distributed.checkpoint.state_dict import get_state_dict
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM

pytestmark = pytest.mark.filterwarnings("ignore:torch.distributed is")


def tied_llama(folder, vocabulary=40):
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = AutoConfig.for_model("llama", vocab_size=vocabulary, tie_word_embeddings=True, **sizes)
    config.save_pretrained(folder)
    return AutoModelForCausalLM.from_config(config).eval()


@pytest.mark.parametrize(("dtype", "form"), [("fp32", "bin"), ("bf16", "safetensors")])
@pytest.mark.parametrize("case", TORCH_SAVES, ids=str)
def test_weights_are_torchs_cast_of_the_truth(case, dtype, form, saved, out):
    export(saved(case), out, "--dtype", dtype, "--format", form)

    assert_same_bits(load_export(out, form), cast(case.truth(), dtype))


@pytest.mark.parametrize("name", ["llama-w2-trainer", "llama-w3-hf-shards", "llama-w3-drifted-threads", "verl-w3"])
def test_from_pretrained_gives_the_trained_model(name, saved, out):
    case = torch_save(name)
    export(saved(case), out, "--model-folder")

    model, weights = load_model(out), cast(case.truth(), "fp32")
    assert_same_bits(model.state_dict(), weights)
    assert (model.lm_head.weight is model.get_input_embeddings().weight) == bool(case.facts["ties"])
    torch.testing.assert_close(logits(model), logits(build(model.config, weights)))


@pytest.mark.parametrize("drift", [1e-3, -0.0], ids=["one element", "the sign of a zero"])
def test_the_least_drift_keeps_the_head(drift, tmp_path, out):
    model = tied_llama(tmp_path, vocabulary=20_000)
    weights = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    weights["model.embed_tokens.weight"][7001, 13] = 0.0
    weights["lm_head.weight"][7001, 13] = drift
    dcp.save({"model": weights}, checkpoint_id=tmp_path / "step-1")
    export(tmp_path / "step-1", out, "--model-folder")

    assert_same_bits(load_model(out).state_dict(), weights)
    assert json.loads((out / "config.json").read_text())["tie_word_embeddings"] is False


def test_views_keep_their_values(tmp_path, out):
    block = torch.randn(4, 5, 6, 7)
    weights = {
        "turned.weight": block[0, 0].t(),
        "channels_last.weight": block.contiguous(memory_format=torch.channels_last),
        "every_other.weight": block[1::2, 2],
        "expanded.weight": block[0, 0, 0].expand(3, 7),
        "complex.weight": torch.view_as_complex(block[..., :2].contiguous()),
    }
    dcp.save(weights, checkpoint_id=tmp_path / "save")
    export(tmp_path / "save", out, "--format", "bin")

    assert_same_bits(load_export(out, "bin"), weights)


def test_moments_are_the_optimizers(tmp_path, out):
    model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4))
    optimizer = torch.optim.AdamW(model.parameters())
    model(torch.randn(5, 3)).pow(3).sum().backward()
    optimizer.step()
    weights, state = get_state_dict(model, optimizer)
    dcp.save({"app": {"model": weights, "optim": state}}, checkpoint_id=tmp_path / "save")
    export(tmp_path / "save", out, "--state", "exp_avg_sq")

    assert_same_bits(load_export(out), {n: optimizer.state[p]["exp_avg_sq"] for n, p in model.named_parameters()})


def test_a_model_that_was_pickled_whole_is_refused(tmp_path, out):
    planner = dcp.DefaultSavePlanner(flatten_state_dict=False)
    state = {"model": nn.Linear(3, 2).state_dict(), "rng": torch.get_rng_state()}
    dcp.save(state, checkpoint_id=tmp_path / "save", planner=planner)

    assert "flatten_state_dict=False" in export(tmp_path / "save", out, status=1).stderr


def test_a_file_for_each_item_in_safetensors_is_sound(tmp_path, out):
    weights, form = nn.Linear(3, 2).state_dict(), dcp.filesystem.SerializationFormat.SAFETENSORS
    writer = dcp.FileSystemWriter(tmp_path / "save", single_file_per_rank=False, serialization_format=form)
    dcp.save({"model": weights, "step": 3}, storage_writer=writer)

    assert "warning" not in export(tmp_path / "save", out).stderr
    assert_same_bits(load_export(out), weights)


@pytest.mark.parametrize(
    ("kind", "sizes", "lost", "refusal"),
    [
        ("albert", {"num_hidden_layers": 3, "embedding_size": 8, "intermediate_size": 8}, None, None),
        ("bart", {"encoder_layers": 1, "decoder_layers": 2}, "decoder.layers.1.", "decoder_layers to 2"),
        ("mixtral", {"num_hidden_layers": 1, "num_local_experts": 4}, ".experts.3.", "num_local_experts to 4"),
    ],
)
def test_shards_are_counted_as_their_class_counts(kind, sizes, lost, refusal, tmp_path, out):
    sizes = {"vocab_size": 20, "hidden_size": 64, "intermediate_size": 8, "num_key_value_heads": 2} | sizes
    AutoModel.from_config(AutoConfig.for_model(kind, **sizes)).save_pretrained(tmp_path / "whole")
    weights = load_export(tmp_path / "whole")
    (tmp_path / "whole/config.json").replace(tmp_path / "config.json")

    def save(name, state):
        dcp.save(state, storage_writer=dcp.HuggingFaceStorageWriter(str(tmp_path / name), save_distributed=True))
        return tmp_path / name

    export(save("sound", weights), out)
    assert_same_bits(load_export(out), weights)
    if lost:
        short = save("short", {name: tensor for name, tensor in weights.items() if lost not in name})
        assert refusal in export(short, out, "--overwrite", status=1).stderr


def test_the_mean_of_steps_is_torchs(tmp_path, out):
    steps = [nn.Linear(3, 2).state_dict() for _ in range(3)]
    for number, weights in zip((9, 10, 11), steps, strict=True):
        dcp.save({"model": weights}, checkpoint_id=tmp_path / f"run/step-{number}")
    export(tmp_path / "run", out, "--steps", "last:2", "--average")

    means = {name: ((steps[1][name].double() + last.double()) / 2).float() for name, last in steps[2].items()}
    assert_same_bits(load_export(out), means)


def test_transformed_items_are_refused_by_name(tmp_path, out):
    class Untouched(StreamTransformExtension):
        registry_name = staticmethod(lambda: "stream.zstd")
        from_descriptor = staticmethod(lambda version: Untouched())

        def get_descriptor(self):
            return "stream.zstd/1"

        def transform_to(self, output):
            return output

        def transform_from(self, source):
            return source

    writer = dcp.FileSystemWriter(tmp_path / "save", _extensions=[Untouched()])
    dcp.save(nn.Linear(3, 2).state_dict(), storage_writer=writer)

    assert "stream.zstd/1" in export(tmp_path / "save", out, status=1).stderr
    assert not out.exists()


def test_the_json_has_only_what_the_files_record(saved):
    def facts(name):
        report = json.loads(run("inspect", saved(torch_save(name)), "--json").stdout)
        assert report["stage"] is None
        assert set(report["parallel"].values()) == {None}
        return report["world_size"], report["world_size_recorded"], report["mesh"]

    assert facts("w4-tp2") == (4, False, None)
    assert facts("ranks-w4-tp2") == (4, True, "2 fsdp × 2 tp")
