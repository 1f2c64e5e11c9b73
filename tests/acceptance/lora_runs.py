"""Makes small LoRA runs with PEFT, and judges their exports by logits."""

import shutil

import torch
from peft import LoraConfig, PeftModel, get_peft_model
from program import export
from transformers import AutoConfig, AutoModelForCausalLM

TOKENS = 11
SIZES = {"hidden_size": 8, "intermediate_size": 12, "num_hidden_layers": 2, "num_attention_heads": 2}
LLAMA = {"model_type": "llama", **SIZES}


@torch.no_grad()
def disturb(parameters):
    for parameter in parameters:
        parameter += 0.2 * torch.randn_like(parameter)


def save_base(folder, model, kind=AutoModelForCausalLM):
    sizes = {} if "text_config" in model else {"vocab_size": TOKENS}
    base = kind.from_config(AutoConfig.for_model(**model, **sizes))
    disturb(base.parameters())
    base.save_pretrained(folder)


class Run:
    """A base, and a PEFT model on it that is saved both as it lives and as an adapter.

    `kind` is the class that is trained. With no `model`, the base is there already.
    """

    def __init__(self, folder, model, kind=AutoModelForCausalLM, tokens=TOKENS, name="default", **lora):
        self.base, self.live, self.adapter = folder / "base", folder / "run/live.bin", folder / "adapter"
        self.kind, self.tokens = kind, tokens
        if model:
            save_base(self.base, model, kind)
        settings = LoraConfig(**{"r": 2, "lora_alpha": 6, "target_modules": ["q_proj"], **lora})
        self.model = get_peft_model(self.fresh_base(), settings, adapter_name=name).eval()
        disturb(parameter for parameter in self.model.parameters() if parameter.requires_grad)
        self.model.save_pretrained(self.adapter)
        shutil.copytree(self.adapter, self.live.parent, ignore=shutil.ignore_patterns("adapter_model*"))
        torch.save(self.model.state_dict(), self.live)

    def fresh_base(self):
        """Any new rows are other random ones each time."""
        model = self.kind.from_pretrained(self.base)
        if self.tokens != TOKENS:
            model.resize_token_embeddings(self.tokens, mean_resizing=False)
        return model

    def keep_only_trained(self):
        """As the Trainer saves a run."""
        torch.save({n: p.data for n, p in self.model.named_parameters() if p.requires_grad}, self.live)

    def merge(self, source, out, *options, status=0):
        folder = ["--model-folder", "--base", self.base, "--overwrite"]
        return export(source, out, "--lora", "merge", *folder, *options, status=status)

    def assert_merges(self, source, out, *options, kind=None):
        done = self.merge(source, out, *options)
        model, report = (kind or self.kind).from_pretrained(out, output_loading_info=True)
        assert not any(report.values()), report
        self.assert_same_logits(model)
        return done

    def assert_extracts(self, source, out, *options):
        export(source, out, "--lora", "adapter", *options)
        self.assert_same_logits(PeftModel.from_pretrained(self.fresh_base(), out))

    def assert_same_logits(self, model):
        ids = torch.arange(self.tokens)[None]
        with torch.no_grad():
            got, wanted = (side.eval()(input_ids=ids, use_cache=False).logits for side in (model, self.model))
        torch.testing.assert_close(got, wanted, rtol=1e-4, atol=1e-4)
