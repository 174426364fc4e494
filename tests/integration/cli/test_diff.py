"""What `check --diff` prints, given to git and to patch, has the effect of `--fix`."""

import subprocess
from pathlib import Path

import pytest

from tests.support import ROOT
from tests.support.command_line import daemonguard

GIVEN = f"--policy={ROOT / 'policies'}", f"--snapshot={ROOT / 'examples/fleet.yaml'}"


@pytest.mark.parametrize("command", ["git apply", "patch -p1 --binary"])
def test_the_diff_applies(command, tmp_path, monkeypatch):
    text = (ROOT / "examples/daemonsets/node-exporter-gaps.yaml").read_text()
    files = {
        "deploy/plain.yaml": text,
        "deploy/windows.yaml": "\ufeff" + text.replace("\n", "\r\n"),
        'deploy/é "unended".yaml': text.rstrip(),
        "deploy/two words.yaml": text,
        "linked.yaml": text,
    }
    for copy in ("fixed", "patched"):
        (tmp_path / copy / "deploy").mkdir(parents=True)
        monkeypatch.chdir(tmp_path / copy)
        for name, content in files.items():
            Path(name).write_bytes(content.encode())
        Path("deploy/link.yaml").symlink_to("../linked.yaml")

    diff = daemonguard("check", Path("deploy").resolve(), *GIVEN, "--diff").stdout_bytes
    subprocess.run(command.split(), input=diff, check=True)

    assert daemonguard("check", "../fixed/deploy", *GIVEN, "--fix").exit_code == 0
    for name, content in files.items():
        assert Path(name).read_bytes() == Path("../fixed", name).read_bytes() != content.encode()
