"""Files that 0.2.0 wrote, or told people to write, keep their meaning."""

import json
from pathlib import Path

import pytest
import yaml

from tests.support import ROOT
from tests.support.command_line import daemonguard
from tests.unit.test_released_formats import shapes

STORED = ROOT / "tests/fixtures/0.2.0"
RUNS = json.loads((STORED / "json-output.json").read_text())
CLUSTER = "--policy=policy.yaml", "--snapshot=snapshot.json"


@pytest.fixture(autouse=True)
def _in_their_folder(monkeypatch):
    monkeypatch.chdir(STORED)


def findings(*command):
    (entry,) = json.loads(daemonguard(*command, "-ojson").stdout)["daemonSets"]
    return {finding["rule"]: finding for finding in entry["findings"]}


@pytest.mark.parametrize("run", RUNS, ids=lambda run: " ".join(run["command"][:2]))
def test_json_output_keeps_every_key(run):
    today = json.loads(daemonguard(*run["command"], "-ojson").stdout)
    assert set(shapes(run["output"])) - set(shapes(today)) == set()


def test_a_policy_test_still_passes():
    assert "3 cases: 3 passed" in daemonguard("test", "policy-test.yaml").stdout


def test_the_starter_policy_still_passes_its_cluster():
    assert daemonguard("audit", "--policy=starter.yaml", "--snapshot=snapshot.json").exit_code == 0


def test_a_snapshot_that_is_saved_again_keeps_every_field():
    stored = json.loads(Path("snapshot.json").read_text())["items"]
    saved = json.loads(daemonguard("snapshot", "--snapshot=snapshot.json").stdout)["items"]
    for old, new in zip(stored, saved, strict=True):
        assert (old["kind"], old["metadata"]) == (new["kind"], new["metadata"])
        assert set(shapes(old)) - set(shapes(new)) == set()


def test_a_snapshot_still_shows_readiness_pools_and_rollbacks():
    assert findings("audit", *CLUSTER)["runs"]["nodes"] == ["web-2"]
    drop = findings("check", "rolled-back.yaml", *CLUSTER)["drops"]
    assert (drop["because"], drop["nodes"], drop["pools"]) == ("rollback", ["gpu-1"], ["gpu"])


@pytest.mark.parametrize(
    ("annotation", "key"),
    [("daemonguard/leaves", "leaves"), ("daemonguard/confirm-drop", "confirmDrop")],
)
def test_an_annotation_that_a_denial_named_still_waives_the_drop(tmp_path, annotation, key):
    (denial,) = (found for found in RUNS[0]["output"]["daemonSets"][0]["findings"] if found[key])
    manifest = yaml.safe_load(Path("narrowed.yaml").read_text())
    manifest["metadata"]["annotations"] = {annotation: denial[key]}
    (tmp_path / "confirmed.yaml").write_text(yaml.safe_dump(manifest))
    assert findings("check", "narrowed.yaml", *CLUSTER)["drops"]["action"] == "deny"
    confirmed = findings("check", tmp_path / "confirmed.yaml", *CLUSTER)["drops"]
    assert confirmed["because"] == "confirmed"
