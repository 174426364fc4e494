"""A bug in a check is named, and never reads as "admitted" or "denied"."""

import gc

import pytest

from tests.support.command_line import daemonguard
from webhook.__main__ import run
from webhook.checks.sdk import edits
from webhook.kube.pod import PodSpec


@pytest.fixture
def arguments(pytestconfig):
    root = pytestconfig.rootpath
    return [
        "check",
        f"{root}/examples/daemonsets/node-exporter-gaps.yaml",
        f"--policy={root}/policies",
        f"--snapshot={root}/examples/fleet.yaml",
    ]


def test_a_check_that_raises_is_named_with_its_place(arguments, monkeypatch):
    monkeypatch.setattr("webhook.checks.coverage.without", lambda *_: 1 / 0)
    result = daemonguard(*arguments)
    assert result.exit_code == 2
    assert result.stderr.startswith(
        "internal error in rule exporter-everywhere: "
        "ZeroDivisionError: division by zero (webhook/checks/coverage.py:"
    )


@pytest.mark.parametrize("output", ["text", "json", "sarif"])
@pytest.mark.parametrize(("part", "where"), [("by_cause", "the causes"), ("reaching", "the fix")])
def test_a_fault_in_a_cause_or_a_fix_leaves_the_denial(arguments, monkeypatch, output, part, where):
    monkeypatch.setattr(f"webhook.checks.coverage.{part}", lambda *_: 1 / 0)
    result = daemonguard(*arguments, "-o", output)
    assert result.exit_code == 1
    assert "linux nodes it must cover" in result.stdout
    assert result.stderr.startswith(f"internal error in {where}")


def test_any_other_fault_exits_with_2_and_no_traceback(arguments, monkeypatch, capsys):
    monkeypatch.setattr("webhook.analysis.check.evaluate", lambda *_: 1 / 0)
    monkeypatch.setattr("sys.argv", ["daemonguard", *arguments])
    monkeypatch.setenv("PYDANTIC_DISABLE_PLUGINS", "__all__")
    for tuning in ("set_threshold", "freeze"):
        monkeypatch.setattr(gc, tuning, lambda *_: None)
    with pytest.raises(SystemExit, match="2"):
        run()
    [line] = capsys.readouterr().err.splitlines()
    assert line.startswith("internal error: ZeroDivisionError")


def test_a_remedy_that_could_not_be_written_out_is_refused():
    with pytest.raises(TypeError, match="a fix can only change"):
        edits.changed(PodSpec(), host_network=False)
