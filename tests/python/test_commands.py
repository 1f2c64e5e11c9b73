"""export, check, diff, stats and history."""

import inspect
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import shardlens
import torch
from cases import DATA, checkpoint
from judge import assert_same_bits, cast, load_export
from processes import flip_bit_of

RUN = checkpoint("z3-bf16-w3")
FAULTY = DATA / "runs/sft-faulty"


def test_every_option_of_the_command_line_is_a_keyword():
    def options_of(command):
        words = [sys.executable, "-m", "shardlens", command, "--help"]
        lines = subprocess.run(words, capture_output=True, text=True, check=True).stdout
        return {flag.replace("-", "_") for flag in re.findall(r"^  (?:-\w,)?--([\w-]+)", lines, re.MULTILINE)}

    def keywords_of(*functions):
        return {name for function in functions for name in inspect.signature(function).parameters}

    only_for_terminals = {"help", "debug", "json"}
    assert options_of("export") - keywords_of(shardlens.open, shardlens.Checkpoint.export) == {"help", "debug"}
    assert options_of("universal") - keywords_of(shardlens.open, shardlens.Checkpoint.universal) == {"help", "debug"}
    assert options_of("history") - keywords_of(shardlens.history) == only_for_terminals
    for command in ("check", "diff", "stats"):
        assert options_of(command) - keywords_of(shardlens.open) == only_for_terminals


def test_a_universal_checkpoint_comes_with_its_config_line_and_warnings(out):
    with shardlens.open(RUN.folder) as opened, pytest.warns(UserWarning):
        export = opened.universal(out)
    assert export.config_line == '"checkpoint": {"load_universal": true}'
    assert "not-restored" in {finding.code for finding in export.findings}
    with shardlens.open(out) as written:
        assert_same_bits({name: tensor.torch() for name, tensor in written.items()}, RUN.truth())


def test_fp8_is_a_dtype_of_an_export(out):
    with shardlens.open(checkpoint("llama-z3-bf16-w2").folder) as opened:
        with pytest.raises(shardlens.Error, match="model_folder=True"):
            opened.export(out, dtype="fp8")
        opened.export(out, dtype="fp8", model_folder=True)
    assert load_export(out)["model.layers.0.mlp.up_proj.weight"].dtype == torch.float8_e4m3fn


def test_an_export_reports_what_it_wrote(out):
    with shardlens.open(RUN.folder) as opened:
        planned = opened.export(out, dtype=torch.bfloat16, ties="copy", max_shard_size=2000, dry_run=True)
        assert not out.exists() and not planned.published
        export = opened.export(out, dtype=torch.bfloat16, ties="copy", max_shard_size=2000)
        with pytest.raises(shardlens.Error, match="overwrite=True") as caught:
            opened.export(out)

    assert caught.value.code == "would-replace"
    assert_same_bits(load_export(out), cast(RUN.truth(), "bf16"))
    assert export.published and export.folder == str(out)
    assert export.files == planned.files == {file.name: file.stat().st_size for file in out.iterdir()}
    assert ("checksums", "passed") in [(proof.name, proof.outcome) for proof in export.proofs]


def test_filters_and_lora(tmp_path):
    with shardlens.open(RUN.folder) as opened:
        opened.export(tmp_path / "some", include=["embed.*", "gain"], exclude="gain", strip_prefix="embed.")
        with pytest.raises(shardlens.Error, match="include is empty"):
            opened.export(tmp_path / "none", include=[])
    assert_same_bits(load_export(tmp_path / "some"), {"weight": RUN.truth()["embed.weight"]})

    case = checkpoint("llama-z3-bf16-w2-lora")
    with shardlens.open(case.folder) as opened:
        opened.export(tmp_path / "merged", lora="merge", ties="copy")
    torch.testing.assert_close(load_export(tmp_path / "merged"), case.truth("truth-merged"))


@pytest.mark.parametrize(
    "options",
    [{"ties": "both"}, {"max_shard_size": "big"}, {"average": True}, {"lora": True}, {"steps": []}, {"model": "a\0b"}],
    ids=str,
)
def test_a_wrong_option_is_a_value_error(options, out):
    with shardlens.open(RUN.folder) as opened, pytest.raises(ValueError) as caught:
        opened.export(out, **options)
    assert caught.value.code == "bad-usage" and not out.exists()


@pytest.mark.parametrize("name", ["--help", "a b", "[a,b]", "größe 层", "new\nline", os.fsdecode(b"\xff")], ids=ascii)
def test_paths_stay_as_they_are_and_follow_the_current_folder(name, tmp_path, monkeypatch):
    RUN.copy_to(tmp_path / name)
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path)
    with shardlens.open(name) as opened:
        monkeypatch.chdir("elsewhere")
        opened.export(Path(name), format="bin")
        assert opened.diff(name).equal
    assert_same_bits(load_export(tmp_path / "elsewhere" / name, "bin"), RUN.truth())


def test_an_export_is_of_the_step_that_was_opened(tmp_path, out):
    folder = RUN.copy_to(tmp_path / "run")
    with shardlens.open(folder) as opened:
        (folder / "latest").write_text("global_step1")
        opened.export(out, ties="copy")
    assert_same_bits(load_export(out), RUN.truth())


def test_several_steps_and_their_mean(tmp_path):
    with shardlens.open(FAULTY) as opened:
        each = opened.export(tmp_path / "each", steps=[4, 8], ties="copy")
        opened.export(tmp_path / "mean", steps="4,8", average=True, ties="copy")
    assert list(each.steps) == ["checkpoint-4", "checkpoint-8"] and "checkpoint-8/model.safetensors" in each.files
    first, second = (load_export(tmp_path / "each" / name) for name in each.steps)
    mean = {name: ((first[name].double() + second[name].double()) / 2).float() for name in first}
    assert_same_bits(load_export(tmp_path / "mean"), mean)


def test_a_step_that_fails_raises_after_the_others(tmp_path, out):
    run = shutil.copytree(FAULTY, tmp_path / "run")
    next(run.glob("checkpoint-4/*/*optim_states.pt")).write_bytes(b"")
    with shardlens.open(run) as opened, pytest.raises(shardlens.Error, match="1 of 2 steps failed: checkpoint-4"):
        opened.export(out, steps=[4, 8])
    assert [folder.name for folder in out.iterdir()] == ["checkpoint-8"]


def test_check_and_diff_return_what_they_find(flat, tmp_path):
    path, tensors = flat
    sound = shutil.copy(path, tmp_path / "sound.bin")
    flip_bit_of(tensors["layer2"], path)
    with shardlens.open(sound) as first, shardlens.open(path) as second:
        assert first.check() and not second.check()
        assert (second.check().findings[0].code, second.check().findings[0].severity) == ("checksum", "error")
        diff = first.diff(second)
    assert [(one.name, one.status, one.differing, one.position) for one in diff.differences] == [
        ("layer2", "changed", 1, (0, 0))
    ]
    assert not diff.equal
    with pytest.raises(TypeError, match="equal"):
        bool(diff)


def test_a_diff_takes_the_other_side_as_it_was_opened(tmp_path):
    first, second = RUN.copy_to(tmp_path / "node1"), tmp_path / "node2/global_step2"
    second.mkdir(parents=True)
    for file in first.glob("global_step2/*rank_1*"):
        file.rename(second / file.name)
    with shardlens.open(RUN.folder) as whole, shardlens.open(first, also=second.parent) as parted:
        assert whole.diff(parted).equal and parted.diff(whole).equal
    with shardlens.open(RUN.folder) as last, shardlens.open(RUN.folder, tag="global_step1") as earlier:
        assert not last.diff(earlier).equal


def test_stats_and_history_find_the_planted_faults():
    planted = json.loads((FAULTY / "truth.json").read_text())["planted"]
    name = planted["jump"]["tensor"]
    with shardlens.open(FAULTY) as opened:
        stats, history, norm = opened.stats(), opened.history(), opened[name].torch().double().norm().item()
    assert stats[name].norm == pytest.approx(norm) and history.tensors[name].norm[-1] == pytest.approx(norm)
    assert ("outlier", (name,)) in [(finding.code, finding.tensors) for finding in stats.findings]
    assert ("jump", 12) in [(finding.code, finding.step) for finding in history.findings]
    assert [step.step for step in shardlens.history(FAULTY).steps] == [4, 8, 12]


def test_a_checkpoint_on_a_host(host, out):
    folder = RUN.copy_to(host / "run")
    with pytest.raises(shardlens.Error, match="copy_program=True") as caught:
        shardlens.open("ssh://gpu-login/~/run")
    assert caught.value.code == "no-program"
    with shardlens.open(Path(f"ssh://gpu-login{folder}"), copy_program=True) as opened:
        assert_same_bits(opened.state_dict("fp32"), RUN.truth())
        assert torch.equal(opened["embed.weight"][3::7, 2].torch(), RUN.truth()["embed.weight"][3::7, 2])
        opened.export(out, ties="copy")
    assert_same_bits(load_export(out), RUN.truth())
