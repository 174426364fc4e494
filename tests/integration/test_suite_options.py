"""The suite's own promises: CI cannot pass by skipping, and a missing program is explained."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import programs

SKIPS = {
    "in a test": "import pytest\ndef test_it(): pytest.skip('no reason')",
    "in a mark": "import pytest\n@pytest.mark.skip\ndef test_it(): pass",
    "of a module": "import pytest\npytest.importorskip('no_such_module')",
}


@pytest.mark.parametrize("source", SKIPS.values(), ids=SKIPS)
def test_no_skips_turns_a_skip_into_a_failure(tmp_path, source):
    shutil.copy(Path(__file__).parents[1] / "conftest.py", tmp_path)
    (tmp_path / "test_sample.py").write_text(source)

    result = subprocess.run(
        [sys.executable, "-m", "pytest", "--no-skips"], cwd=tmp_path, capture_output=True, text=True
    )

    assert result.returncode != 0
    assert "(a failure under --no-skips)" in result.stdout


def test_a_missing_program_skips_and_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    with pytest.raises(pytest.skip.Exception, match=r"absent is missing: .* install micromamba"):
        programs.require("absent")
