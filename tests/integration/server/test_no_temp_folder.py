import subprocess
import sys

from tests.support.processes import free_port
from tests.support.serving import POLICY


def test_with_no_writable_temp_folder_serve_says_so(tmp_path):
    (tmp_path / "policy.yaml").write_text(POLICY)
    # Permissions would not stop root. With this limit no file can be written anywhere.
    read_only = ["sh", "-c", 'ulimit -f 0 && exec "$@"', "sh"]
    flags = [f"--policy={tmp_path}/policy.yaml", f"--listen=127.0.0.1:{free_port()}"]
    result = subprocess.run(
        [*read_only, sys.executable, "-B", "-m", "webhook", "serve", *flags],
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert result.returncode == 2
    [line] = result.stderr.splitlines()
    assert "set TMPDIR" in line
