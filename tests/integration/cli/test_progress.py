import os
import pty
import subprocess
import sys
from contextlib import suppress

from tests.support.audited import EXAMPLE

AUDIT = [sys.executable, "-m", "webhook", "audit", *EXAMPLE]


def test_a_terminal_sees_progress_and_the_result_is_the_same():
    plain = subprocess.run(AUDIT, capture_output=True, timeout=120)
    assert plain.stderr == b""

    screen, terminal = pty.openpty()
    env = os.environ | {"TERM": "xterm", "COLUMNS": "200"}
    with subprocess.Popen(AUDIT, stdout=subprocess.PIPE, stderr=terminal, env=env) as process:
        os.close(terminal)
        shown = b""
        # Linux reports the end of a terminal's output as an error.
        with suppress(OSError):
            while chunk := os.read(screen, 4096):
                shown += chunk
        assert process.stdout.read() == plain.stdout
    os.close(screen)
    assert b"reading " in shown
    assert b"auditing DaemonSets: 7 of 7" in shown
