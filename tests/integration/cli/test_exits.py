"""Exit status 1 means "denied", so an interrupt or a failed write must not give it."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT

COMMAND = [sys.executable, "-m", "webhook"]
FLEET = f"--snapshot={ROOT / 'examples/fleet.yaml'}"
MANIFEST = str(ROOT / "examples/daemonsets/node-exporter-gaps.yaml")
WRITERS = [
    ["--help"],
    ["check", "--help"],
    ["snapshot", FLEET],
    ["check", MANIFEST, FLEET, f"--policy={ROOT / 'policies/default.yaml'}"],
]


def run(arguments, stdout=subprocess.PIPE, **environment):
    return subprocess.run(
        [*COMMAND, *arguments],
        stdout=stdout,
        stderr=subprocess.PIPE,
        env=os.environ | environment,
        timeout=120,
    )


@pytest.mark.parametrize("arguments", WRITERS)
def test_a_closed_pipe_ends_the_command_quietly(arguments):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        result = run(arguments, pipe)
    assert (result.returncode, result.stderr) == (141, b"")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("arguments", WRITERS)
def test_a_full_disk_is_an_ordinary_error(arguments):
    with Path("/dev/full").open("w") as full:
        result = run(arguments, full)
    assert result.returncode == 2
    assert result.stderr == b"error: cannot write to the output: No space left on device\n"


def interrupted(arguments, pipe, **environment):
    """Sends SIGINT once the command has opened the named pipe."""
    os.mkfifo(pipe)
    with (
        subprocess.Popen(
            [*COMMAND, *arguments],
            stderr=subprocess.PIPE,
            env=os.environ | environment,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process,
        pipe.open("w"),
    ):
        process.send_signal(signal.SIGINT)
        return process.wait(120), process.stderr.read()


def test_ctrl_c_ends_a_command_quietly(tmp_path):
    pipe = tmp_path / "pipe"
    assert interrupted(["snapshot", f"--snapshot={pipe}"], pipe) == (130, b"")


def test_ctrl_c_during_the_first_import_ends_it_quietly(tmp_path):
    pipe = tmp_path / "pipe"
    (tmp_path / "click.py").write_text(f"open({str(pipe)!r}).read()")
    assert interrupted(["--help"], pipe, PYTHONPATH=str(tmp_path)) == (130, b"")


def test_a_console_that_lacks_a_character_shows_an_escape(tmp_path):
    policy = tmp_path / "policy.yaml"
    rule = '{name: all, check: coverage, min: 100%, message: "caf\\u00e9 \\u65e5"}'
    policy.write_text(f"version: 1\nrules: [{rule}]")
    result = run(["check", MANIFEST, FLEET, f"--policy={policy}"], PYTHONIOENCODING="cp1252")
    assert (result.returncode, result.stderr) == (1, b"")
    assert b"caf\xe9 \\u65e5" in result.stdout
