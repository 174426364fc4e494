import json
import shutil
import subprocess
from dataclasses import replace
from types import SimpleNamespace

import pytest
import yaml
from prometheus_client import generate_latest

from tests.support import ROOT
from tests.support.audited import EXAMPLE
from tests.support.server import QUICK_RELOADS, Server
from webhook.cluster.live import FixedCluster
from webhook.common.errors import InputError
from webhook.inputs.snapshots.reading import read_snapshots
from webhook.kube import kinds
from webhook.server.background import auditor as server_audit
from webhook.server.background.audit_metrics import audit_metrics
from webhook.server.background.reloading import PolicyFiles

POLICY = ROOT / "policies/default.yaml"
EXPORTER = {"namespace": "monitoring", "daemonset": "node-exporter"}


@pytest.fixture
def source():
    return FixedCluster(read_snapshots([each.partition("=")[2] for each in EXAMPLE[1:]]).cluster)


@pytest.fixture
def auditor(source, monkeypatch):
    monkeypatch.setattr(server_audit, "QUIET_SECONDS", 0)
    monkeypatch.setattr(server_audit, "LONGEST_REST_SECONDS", 0)
    return server_audit.Auditor(PolicyFiles(POLICY), source)


def series(auditor):
    registry = SimpleNamespace(collect=lambda: audit_metrics(auditor.latest))
    lines = generate_latest(registry).decode().splitlines()
    return dict(line.rsplit(" ", 1) for line in lines if not line.startswith("#"))


@pytest.mark.parametrize("lost", [{"fleet": None}, {"listed": frozenset({kinds.NODE})}])
def test_stale_data_is_not_reported_as_fine_even_before_the_next_audit(auditor, source, lost):
    unknown = {"daemonguard_audit_success": "0.0"}
    assert series(auditor) == unknown
    auditor.step()
    assert series(auditor)["daemonguard_audit_success"] == "1.0"
    source.cluster = replace(source.cluster, **lost)
    assert series(auditor) == unknown


def test_an_audit_that_fails_withdraws_the_last_one(auditor, monkeypatch):
    auditor.step()
    monkeypatch.setattr(server_audit, "audit", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        auditor.step()
    assert series(auditor) == {"daemonguard_audit_success": "0.0"}


def test_a_server_audits_its_snapshot_and_again_when_the_policy_changes(tmp_path):
    def findings(action):
        labels = EXPORTER | {"rule": "exporter-everywhere", "action": action}
        return server.metric("daemonguard_daemonset_findings", **labels)

    with Server(tmp_path, POLICY.read_text(), *EXAMPLE[1:], constants=QUICK_RELOADS) as server:
        server.wait_until(lambda: findings("deny") == 1)
        server.policy.write_text(POLICY.read_text().replace("min: 100%", "action: audit", 1))
        server.wait_until(lambda: findings("audit") == 1, timeout=30)
        assert findings("deny") is None


def test_the_audit_can_be_turned_off(tmp_path):
    with Server(tmp_path, POLICY, *EXAMPLE[1:], "--no-audit") as server:
        assert server.metric("daemonguard_nodes") == 22
        assert server.metric("daemonguard_audit_success") is None


def test_an_audit_with_too_many_findings_is_given_up_and_is_no_success(auditor, monkeypatch):
    auditor.step()
    monkeypatch.setattr(server_audit, "MOST_FINDINGS", 1)
    with pytest.raises(InputError, match="more than 1 findings"):
        auditor.step()
    assert series(auditor) == {"daemonguard_audit_success": "0.0"}


def test_the_manual_names_every_metric(auditor):
    auditor.step()
    manual = (ROOT / "docs/reference/metrics.md").read_text()
    assert {name for name in series(auditor) if f"`{name.split('{')[0]}`" not in manual} == set()


def test_the_dashboard_counts_the_examples_gaps_once_for_two_replicas(auditor, source, tmp_path):
    promtool = shutil.which("promtool") or pytest.skip("promtool, from Prometheus, is not on PATH")
    policy = yaml.safe_load(POLICY.read_text())
    policy["rules"].append({"name": "edr", "check": "running", "for": ["security/edr"]})
    (tmp_path / "policy.yaml").write_text(json.dumps(policy))
    auditor = server_audit.Auditor(PolicyFiles(tmp_path / "policy.yaml"), source)
    auditor.step()
    scraped = [
        {"series": f'{name}{{pod="{pod}",{labels or "}"}', "values": value}
        for written, value in series(auditor).items()
        for name, _, labels in [written.partition("{")]
        for pod in "ab"
    ]
    panels = json.loads((ROOT / "manifests/monitoring/dashboard.json").read_text())["panels"]
    queries = {
        panel["title"]: [
            target["expr"].replace("$namespace", ".*").replace("$__rate_interval", "5m")
            for target in panel["targets"]
        ]
        for panel in panels
    }

    def expect(query, *values):
        return {"expr": query, "exp_samples": [{"labels": "{}", "value": each} for each in values]}

    totals = {
        "Audit": [1],
        "Breaking the policy": [2],
        "Missing nodes": [2],
        "Blocked": [1],
        "Coverage": [80, 75, 5, 2],
        "Findings": [4],
        "Required agents": [1],
        "Ready pods": [70, 19],
        "Missed nodes": [5],
        "Blocked nodes": [2],
        "Leftovers in the policy": [2],
    }
    with_data = [
        expect(f"sum({query})", total)
        for title, sums in totals.items()
        for query, total in zip(queries[title], sums, strict=True)
    ]
    with_none = [expect(query) for each in queries.values() for query in each]
    tests = [
        {"interval": "1m", "input_series": scraped, "promql_expr_test": with_data},
        {"interval": "1m", "promql_expr_test": with_none},
    ]
    (tmp_path / "cases.yaml").write_text(json.dumps({"tests": tests}))
    command = [promtool, "test", "rules", tmp_path / "cases.yaml"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stdout + result.stderr
