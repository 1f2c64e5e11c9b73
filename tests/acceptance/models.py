"""Builds models from the truth, and loads exported ones, with transformers."""

import torch
from transformers import AutoConfig, AutoModelForCausalLM


def config_of(case):
    """The case's own config; in a Trainer's folder, the last step's."""
    files = sorted(case.folder.glob("checkpoint-*/config.json")) or [case.folder / "config.json"]
    return AutoConfig.from_pretrained(files[-1].parent)


def build(config, weights, dtype=torch.float32):
    model = AutoModelForCausalLM.from_config(config, dtype=dtype)
    model.load_state_dict(weights)
    return model.eval()


def load_model(folder):
    """Fails on any key that is missing, unexpected or of another shape."""
    model, report = AutoModelForCausalLM.from_pretrained(folder, output_loading_info=True)
    assert not any(report.values()), report
    return model.eval()


@torch.no_grad()
def logits(model):
    return model(input_ids=torch.tensor([[1, 7, 3, 10], [9, 0, 4, 2]]), use_cache=False).logits
