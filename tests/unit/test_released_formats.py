"""What 0.1.0 wrote, or told people to write, still holds. It made every fixture used here."""

import json

import pytest

from tests.support import ROOT
from tests.support.command_line import daemonguard
from tests.support.judging import exists, manifest
from webhook.checks.dropped_nodes.confirmation import confirmation
from webhook.kube.daemonset import DaemonSet

FIXTURES = ROOT / "tests/fixtures"


def fixture(name):
    return json.loads((FIXTURES / name).read_text())


@pytest.mark.parametrize("pinned", fixture("confirm-drop-v1.json"), ids=lambda each: each["field"])
def test_a_stored_confirmation_keeps_its_value(pinned):
    old, new = manifest(tolerations=[exists(None)]), manifest(**pinned["pod"])
    assert confirmation(*map(DaemonSet.model_validate, (old, new))) == pinned["value"]


def shapes(value, path=""):
    """Each key's path with its type. A null may have become anything."""
    if value is not None:
        yield path, type(value)
    if isinstance(value, dict):
        for key, inner in value.items():
            yield f"{path}.{key}", "present"
            yield from shapes(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from shapes(inner, f"{path}[]")


@pytest.mark.parametrize("run", fixture("json-output-v1.json"), ids=lambda each: each["command"][0])
def test_json_output_keeps_every_key(run, monkeypatch):
    monkeypatch.chdir(FIXTURES)
    # The manifest names no namespace, and the cluster has its name in another.
    namespace = ["--namespace=default"] if run["command"][0] == "check" else []
    today = json.loads(daemonguard(*run["command"], *namespace, "-ojson").stdout)
    released = run["output"]
    # The key stays, but a gap that no rule requires no longer gets a fix.
    for entry in released.get("daemonSets", ()):
        for observation in entry.get("observations", ()):
            observation["fix"] = None
    assert set(shapes(released)) <= set(shapes(today))
