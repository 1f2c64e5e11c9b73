"""Which classes can be quantized: those whose language model's layers hold no matrices but the usual ones."""

from typing import Any

import torch
from survey import generalised

# Under their published names. The experts of Mixtral are w1 to w3, and DeepSeek's attention has two low-rank pairs.
PROJECTIONS = [
    *("q_proj", "k_proj", "v_proj", "qkv_proj", "o_proj"),
    *("q_a_proj", "q_b_proj", "kv_a_proj_with_mqa", "kv_b_proj"),
    *("gate_proj", "up_proj", "gate_up_proj", "down_proj", "w1", "w2", "w3"),
]
ROUTERS = ["gate", "shared_expert_gate"]


def is_known(model: Any, name: str, rules: dict[str, Any]) -> bool:
    rule = rules.get(generalised(name))
    if isinstance(rule, list):  # fused experts
        return all(piece.split(".")[-2] in PROJECTIONS for piece in rule)
    path, _, part = name.rpartition(".")
    module = path.rpartition(".")[2]
    is_linear = type(model.get_submodule(path)) is torch.nn.Linear
    return part == "weight" and (module in ROUTERS or (module in PROJECTIONS and is_linear))


def stack_to_quantize(model: Any, embedding: str | None, head: str | None, naming: dict[str, Any]) -> str | None:
    """The list of layers beside the embedding, if all its matrices are known and surely named."""
    if not embedding or naming.get("is_opaque") or naming.get("is_unconfirmed") or model.config.is_encoder_decoder:
        return None
    if model.config.sub_configs and not head:  # readers match the names of what is left out wrongly in some of these
        return None
    stack = ".".join([*embedding.split(".")[:-2], "layers"])
    matrices = [name for name, value in model.state_dict().items() if name.startswith(f"{stack}.") and value.dim() >= 2]
    return stack if matrices and all(is_known(model, name, naming["rules"]) for name in matrices) else None
