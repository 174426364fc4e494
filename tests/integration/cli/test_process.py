"""What only a real process shows: its terminal, and what it imports."""

import os
import pty
import subprocess
import sys

import pytest

from tests.support import ROOT
from tests.support.audited import EXAMPLE
from tests.support.command_line import daemonguard

CHECK = ["check", str(ROOT / "examples/daemonsets/node-exporter-gaps.yaml"), *EXAMPLE]


def on_a_terminal(environment):
    reader, writer = pty.openpty()
    subprocess.run(
        [sys.executable, "-m", "webhook", *CHECK], stdout=writer, env=environment, timeout=60
    )
    os.close(writer)
    with os.fdopen(reader, "rb", buffering=0) as terminal:
        return terminal.read(4096)


def test_colour_is_for_terminals_only_and_no_color_turns_it_off():
    environment = {key: value for key, value in os.environ.items() if key != "NO_COLOR"}
    assert b"\x1b[" in on_a_terminal(environment)
    assert b"\x1b[" not in on_a_terminal(environment | {"NO_COLOR": "1"})
    assert "\x1b[" not in daemonguard(*CHECK).stdout


@pytest.mark.parametrize(
    "command", [CHECK, ["audit", *EXAMPLE], ["what-if", "--like=web-1", *EXAMPLE]]
)
def test_an_offline_command_imports_no_heavy_library(command):
    assert not imported_by(command) & {"kubernetes", "flask", "jinja2", "rich", "cryptography"}


def test_a_plain_check_imports_no_other_reader_or_printer():
    others = {"webhook.inputs.cloud_pools.descriptions", "webhook.results.audit"}
    assert not imported_by(CHECK) & others


def imported_by(command):
    words = [sys.executable, "-X", "importtime", "-m", "webhook", *command]
    log = subprocess.run(words, capture_output=True, text=True, timeout=120).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "pydantic" in imported
    return imported
