"""Threads, forks, Ctrl-C and deaths: each works or raises clearly, and leaves nothing behind."""

import faulthandler
import os
import pickle
import pty
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import shardlens
import torch
from jupyter_client.manager import start_new_kernel
from processes import eventually, helpers, is_running, open_descriptors


@pytest.fixture(autouse=True)
def a_hang_ends_the_tests():
    faulthandler.dump_traceback_later(120, exit=True, file=sys.__stderr__)
    yield
    faulthandler.cancel_dump_traceback_later()


def start_script(text, *arguments, **options):
    command = [sys.executable, "-c", f"import sys, shardlens\n{text}", *map(str, arguments)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **options)


class Rows(torch.utils.data.Dataset):
    def __init__(self, tensor):
        self.tensor = tensor

    def __len__(self):
        return len(self.tensor)

    def __getitem__(self, row):
        return self.tensor[row].torch()


def test_threads_share_a_checkpoint(flat):
    path, tensors = flat
    with shardlens.open(path) as opened, ThreadPoolExecutor(16) as pool:
        before = open_descriptors(), open_descriptors(helpers()[0])
        names = list(tensors) * 8
        assert all(pool.map(lambda name: torch.equal(opened[name].torch(), tensors[name]), names))
        assert eventually(lambda: (open_descriptors(), open_descriptors(helpers()[0])) <= before)


def test_forked_workers_share_it_too(flat):
    path, tensors = flat
    with shardlens.open(path) as opened:
        loader = torch.utils.data.DataLoader(Rows(opened["layer2"]), 50, num_workers=2, multiprocessing_context="fork")
        assert torch.equal(torch.cat(list(loader)), tensors["layer2"])
        assert torch.equal(opened["layer3"].torch(), tensors["layer3"])


def test_a_workers_error_keeps_its_type(flat):
    with shardlens.open(flat[0]) as opened:
        rows = Rows(opened["layer2"])
    with pytest.raises(shardlens.UsageError, match="closed"):
        list(torch.utils.data.DataLoader(rows, num_workers=1, multiprocessing_context="fork"))


def test_a_fork_that_closes_and_exits_leaves_it_open(flat):
    script = """
import os
opened = shardlens.open(sys.argv[1])
for closes in (True, False):
    if os.fork() == 0:
        closes and opened.close()
        sys.exit(0)
    assert os.wait()[1] == 0
print(opened["layer0"][:2].stats().nan)
"""
    with start_script(script, flat[0], stderr=subprocess.PIPE) as child:
        assert child.communicate() == ("0\n", "")


def test_pickling_is_refused_but_for_errors(flat):
    with shardlens.open(flat[0]) as opened:
        for unread in (opened, opened["layer0"]):
            with pytest.raises(TypeError, match="state_dict|torch"):
                pickle.dumps(unread)
    with pytest.raises(FileNotFoundError) as caught:
        shardlens.open("/no/such/run")
    again = pickle.loads(pickle.dumps(caught.value))
    assert (type(again), str(again), again.code) == (shardlens.NotFoundError, str(caught.value), "not-found")


def test_use_after_close(flat, out):
    opened = shardlens.open(flat[0])
    tensor = opened["layer0"]
    opened.close()
    opened.close()
    assert helpers() == [] and opened.closed and "(closed)" in repr(opened) and tensor.shape == (500, 1000)
    for use in (tensor.torch, tensor.stats, opened.check, lambda: opened.export(out)):
        with pytest.raises(ValueError, match="closed"):
            use()


def test_the_helper_lives_as_long_as_a_tensor_does(flat):
    tensor = shardlens.open(flat[0])["layer0"]
    assert torch.equal(tensor.torch(), flat[1]["layer0"])
    del tensor
    assert helpers() == []


@pytest.mark.parametrize("work", ["read", "export"])
@pytest.mark.parametrize(("end", "code"), [("close", "bad-usage"), ("SIGKILL", "helper-ended")])
def test_an_end_in_the_middle_of_work(work, end, code, huge, out):
    is_busy = threading.Event()
    with shardlens.open(huge, progress=lambda _: is_busy.set()) as opened, ThreadPoolExecutor() as pool:
        waiting = pool.submit(opened["zeros"].numpy) if work == "read" else pool.submit(opened.export, out)
        assert is_busy.wait(60)
        opened.close() if end == "close" else os.kill(helpers()[0], signal.Signals[end])
        assert waiting.exception().code == code
        with pytest.raises(shardlens.Error, match="[Oo]pen (it|the checkpoint) again"):
            opened["zeros"][0].numpy()
    assert not (out / "model.safetensors.index.json").exists() if end == "SIGKILL" else not out.exists()
    assert "shardlens" not in [thread.name for thread in threading.enumerate()]


def test_no_thread_outlives_a_read(flat):
    with shardlens.open(flat[0]) as opened:
        for _ in range(20):
            opened.state_dict()
            assert "shardlens" not in [thread.name for thread in threading.enumerate()]


@pytest.mark.parametrize("work", ["opened.export(sys.argv[2])", "opened['zeros'].numpy()", "opened.check()"])
def test_ctrl_c_cancels_and_the_checkpoint_stays_open(work, huge, out):
    script = f"""
import os, signal
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs start with it ignored
opened = shardlens.open(sys.argv[1], progress=lambda progress: print("busy", flush=True))
try:
    {work}
except KeyboardInterrupt:
    print("cancelled", os.path.exists(sys.argv[2]), opened["zeros"][0, :2].numpy())
"""
    with start_script(script, huge, out, start_new_session=True) as child:
        child.stdout.readline()
        os.killpg(child.pid, signal.SIGINT)  # as a terminal does, so the helper gets it too
        assert "cancelled False [0. 0.]" in child.communicate()[0]


def test_a_schedulers_signals_are_left_to_python(flat):
    with shardlens.open(flat[0]) as opened:
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2):
            os.kill(helpers()[0], number)
            assert torch.equal(opened["layer0"].torch(), flat[1]["layer0"])


def test_the_helper_ends_and_cleans_up_when_python_is_killed(huge, out):
    script = """
opened = shardlens.open(sys.argv[1], progress=lambda progress: print(opened._helper._process.pid, flush=True))
opened.export(sys.argv[2])
"""
    with start_script(script, huge, out) as child:
        helper = int(child.stdout.readline())
        child.kill()
    assert eventually(lambda: not is_running(helper))
    assert not out.exists()


def test_a_default_timeout_for_sockets_is_none_of_ours(huge):
    socket.setdefaulttimeout(0.001)
    try:
        with shardlens.open(huge) as opened:
            assert not opened["zeros"][:50_000].numpy().any()
    finally:
        socket.setdefaulttimeout(None)


SLOW_WORK = """
import shardlens._progress
shardlens._progress._QUIET_SECONDS = 0
opened = shardlens.open({path!r})
opened["zeros"][:50_000].stats()
"""


def test_a_bar_shows_on_a_terminal_and_not_in_a_log(huge):
    screen, terminal = pty.openpty()
    shown = b""
    with start_script(SLOW_WORK.format(path=str(huge)), stderr=terminal), open(screen, "rb", buffering=0) as output:
        os.close(terminal)
        with suppress(OSError):  # how a terminal ends
            while chunk := output.read(4096):
                shown += chunk
    assert b"[####################] 100 %" in shown and shown.endswith(b"\r\x1b[K")
    with start_script(SLOW_WORK.format(path=str(huge)), stderr=subprocess.PIPE) as child:
        assert child.communicate() == ("", "")


def test_a_notebook_shows_a_bar_and_a_summary(huge, tmp_path):
    manager, client = start_new_kernel(cwd=tmp_path)
    messages = []
    try:
        client.execute_interactive(SLOW_WORK.format(path=str(huge)) + "opened", output_hook=messages.append, timeout=60)
    finally:
        client.stop_channels()
        manager.shutdown_kernel()
    shown = [(one["msg_type"], one["content"]["data"]["text/html"]) for one in messages if "data" in one["content"]]
    assert shown[0][0] == "display_data" and "<progress" in shown[0][1]
    assert shown[-2] == ("update_display_data", "")
    assert shown[-1][0] == "execute_result" and "2097152 × 1024" in shown[-1][1]
