#!/usr/bin/env python3
"""Writes those saves in fsdp/ that start with "made-", with real torch on four CPU ranks."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from safetensors.torch import save_file
from torch import nn
from torch.distributed.checkpoint.state_dict import get_model_state_dict, get_state_dict
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import FullyShardedDataParallel, StateDictType, fully_shard
from torch.distributed.tensor import DTensor, Partial
from transformers import LlamaConfig, LlamaForCausalLM

FOLDER = Path("fsdp")  # relative, as the metadata records it
RANKS = 4


def new_model() -> nn.Module:
    """Its shards are all of one size, so that each rank gets some of the optimizer's counts to write."""
    torch.manual_seed(0)
    return nn.Sequential(*(nn.Linear(8, 8) for _ in range(4)))


def whole(state: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    return {name: t.full_tensor() if isinstance(t, DTensor) else t.clone() for name, t in state.items()}


def write_truth(
    case: str, checkpoint: str, tensors: dict[str, torch.Tensor], stem: str = "truth", ranks: int = RANKS
) -> None:
    if dist.get_rank() == 0:
        save_file(tensors, FOLDER / case / f"{stem}.safetensors")
        facts = {"torch": torch.__version__, "world_size": ranks, "checkpoint": checkpoint}
        (FOLDER / case / "truth.json").write_text(json.dumps(facts, indent=1) + "\n")


def save_rank_file(folder: Path, state: dict[str, torch.Tensor]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    torch.save(state, folder / f"model_world_size_{RANKS}_rank_{dist.get_rank()}.pt")


def after_a_step(model: nn.Module, optimizer: torch.optim.Optimizer) -> tuple[dict, dict]:
    model(torch.randn(2, 8)).square().sum().backward()
    optimizer.step()
    weights, moments = get_state_dict(model, optimizer)
    del moments["param_groups"]  # a zip for each setting is most of the size
    return weights, moments


def run_with_an_average() -> None:
    model = fully_shard(new_model(), mesh=init_device_mesh("cpu", (RANKS,)))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for step in (1, 2):
        weights, moments = after_a_step(model, optimizer)
        average = {name: tensor / 2 for name, tensor in weights.items()}
        state = {"ema": average, "model": weights, "optim": moments}
        dcp.save(state, checkpoint_id=FOLDER / f"made-run-ema/step-{step}")
    write_truth("made-run-ema", "step-2", whole(weights))
    write_truth("made-run-ema", "step-2", whole(average), "truth-ema")


def metadata_of_each_rank() -> None:
    mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=("replicate", "shard"))
    weights = get_model_state_dict(fully_shard(new_model(), mesh=mesh))
    dcp.save({"model": weights}, checkpoint_id=FOLDER / "made-each-rank/checkpoint", use_collectives=False)
    write_truth("made-each-rank", "checkpoint", whole(weights))


def run_with_metadata_of_each_rank() -> None:
    model = fully_shard(new_model()[:1], mesh=init_device_mesh("cpu", (RANKS,)))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for step in (1, 2):
        weights, moments = after_a_step(model, optimizer)
        folder = FOLDER / f"made-run-each-rank/step-{step}"
        dcp.save({"model": weights, "optim": moments}, checkpoint_id=folder, use_collectives=False)
    write_truth("made-run-each-rank", "step-2", whole(weights))


def an_expert_on_each_rank() -> None:
    """The third had no gradient in one step."""
    experts = new_model()
    own = nn.ModuleDict({str(dist.get_rank()): experts[dist.get_rank()]})
    optimizer = torch.optim.Adam(own.parameters(), lr=0.01)
    for _ in range(1 if dist.get_rank() == 2 else 2):
        experts(torch.randn(2, 8)).square().sum().backward()
        optimizer.step()
    moments = {"state": {name: optimizer.state[parameter] for name, parameter in own.named_parameters()}}
    dcp.save({"model": own.state_dict(), "optim": moments}, checkpoint_id=FOLDER / "made-experts/checkpoint")
    for rank, expert in enumerate(experts):
        for parameter in expert.parameters():
            dist.broadcast(parameter.data, rank)
    write_truth("made-experts", "checkpoint", whole(experts.state_dict()))


def new_llama(case: str) -> nn.Module:
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "intermediate_size": 12, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = LlamaConfig(vocab_size=11, architectures=["LlamaForCausalLM"], **sizes)
    if dist.get_rank() == 0:
        config.save_pretrained(FOLDER / case)
    return LlamaForCausalLM(config)


def shards_of_replicas() -> None:
    """torch has each pair of ranks write some of the tensors."""
    mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=("replicate", "shard"))
    weights = get_model_state_dict(fully_shard(new_llama("made-hsdp-shards"), mesh=mesh))
    writer = dcp.HuggingFaceStorageWriter(str(FOLDER / "made-hsdp-shards/checkpoint"), save_distributed=True)
    dcp.save(weights, storage_writer=writer)
    write_truth("made-hsdp-shards", "checkpoint", whole(weights))


def a_stage_on_each_rank() -> None:
    weights = new_llama("made-stages").state_dict()
    stage = ["model.embed", "model.layers.0", "model.layers.1", ("model.norm", "lm_head")][dist.get_rank()]
    own = {name: tensor for name, tensor in weights.items() if name.startswith(stage)}
    dcp.save({"model": own}, checkpoint_id=FOLDER / "made-stages/checkpoint", use_collectives=False)
    write_truth("made-stages", "checkpoint", whole(weights))


def one_rank() -> None:
    """Small and in one file, as the fuzzer's seed."""
    model = nn.Linear(3, 2)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    weights, momenta = get_state_dict(model, optimizer)
    if dist.get_rank() == 0:
        state = {"model": weights, "optim": momenta, "step": 1}
        dcp.save(state, checkpoint_id=FOLDER / "made-one-rank/checkpoint", no_dist=True)
    write_truth("made-one-rank", "checkpoint", whole(weights), ranks=1)


def sharded_tensors() -> None:
    truth = whole(new_model().state_dict())
    model = FullyShardedDataParallel(new_model(), device_id=torch.device("cpu"))
    with FullyShardedDataParallel.state_dict_type(model, StateDictType.SHARDED_STATE_DICT):
        save_rank_file(FOLDER / "made-sharded-tensors/actor", model.state_dict())
    write_truth("made-sharded-tensors", "actor", truth)


def what_cannot_be_rebuilt() -> None:
    own = torch.full((2, 3), float(dist.get_rank()))
    summand = DTensor.from_local(own, init_device_mesh("cpu", (RANKS,)), [Partial()])
    save_rank_file(FOLDER / "made-partial", {"summed.weight": summand})
    save_rank_file(
        FOLDER / "made-unequal",
        {"cut_by_hand.weight": own, "queue": own.flatten().clone(), "same.weight": torch.ones(2)},
    )


def main(rank: int, meeting: str) -> None:
    dist.init_process_group("gloo", init_method=f"file://{meeting}", rank=rank, world_size=RANKS)
    run_with_an_average()
    metadata_of_each_rank()
    run_with_metadata_of_each_rank()
    an_expert_on_each_rank()
    shards_of_replicas()
    a_stage_on_each_rank()
    one_rank()
    sharded_tensors()
    what_cannot_be_rebuilt()
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    os.chdir(Path(__file__).parent)
    for earlier in FOLDER.glob("made-*"):
        shutil.rmtree(earlier)
    with tempfile.TemporaryDirectory() as scratch:
        torch.multiprocessing.spawn(main, (f"{scratch}/meeting",), RANKS)
