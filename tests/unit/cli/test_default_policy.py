import pytest

from tests.support import ROOT
from tests.support.command_line import daemonguard

EXAMPLES = ROOT / "examples"
SNAPSHOTS = [f"--snapshot={EXAMPLES / name}" for name in ("fleet.yaml", "cluster.yaml")]


@pytest.mark.parametrize(
    "command", [["audit", "--verbose"], ["check", EXAMPLES / "daemonsets/ssd-cache-typo.yaml"]]
)
def test_with_a_snapshot_and_no_policy_the_default_is_used_and_named(command, monkeypatch):
    monkeypatch.chdir(ROOT / "policies")
    result = daemonguard(*command, *SNAPSHOTS)
    given = daemonguard(*command, *SNAPSHOTS, "--policy=default.yaml")
    said = "note: judged by the built-in default policy: no --policy was given\n"
    assert said in result.output
    assert (result.exit_code, result.output.replace(said, "")) == (given.exit_code, given.output)
