import re
import socket
import subprocess
import sys

import pytest

from tests.support import ROOT

DEMO = ROOT / "examples" / "demo.py"


def test_the_demo_shows_each_verdict_and_leaves_nothing_behind(tmp_path):
    result = subprocess.run(
        [sys.executable, DEMO], cwd=tmp_path, capture_output=True, text=True, timeout=120
    )
    assert (result.returncode, result.stderr) == (0, "")
    verdicts = re.findall(r"^  ([A-Z ]+)$", result.stdout, re.MULTILINE)
    assert verdicts == ["ADMITTED", "ADMITTED WITH WARNINGS", "DENIED", "DENIED"]
    assert "fix: replace spec.template.spec.tolerations" in result.stdout
    assert not list(tmp_path.iterdir())
    port = int(re.search(r"127\.0\.0\.1:(\d+)", result.stdout)[1])
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))
