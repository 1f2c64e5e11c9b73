"""Runs shardlens-cli as a user would."""

import os
import subprocess


def run(*arguments, status=0):
    command = [os.environ["SHARDLENS_CLI"], *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, timeout=120)
    assert done.returncode == status, done.stderr
    return done


def export(source, out, *options, status=0):
    return run("export", source, out, "--no-sync", *options, status=status)
