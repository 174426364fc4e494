"""A real API server's metrics, from before and after a call that fails, go through the alerts."""

import json
import re

import pytest

from tests.support.installation import ALERTS, MANIFESTS, REGISTRATION, daemon_set, promtool

ADMITTED, REFUSED = "DaemonguardAdmittedWithoutReview", "DaemonguardRefusedWithoutReview"
TARGET = 'job="apiserver",instance="a",namespace="default"'


def scrape(plane):
    """Not with prometheus_client's parser, which adds `_total` to the names of counters."""
    page = plane.api.request("GET", "/metrics").data.decode()
    assert "\nprocess_start_time_seconds " in page
    samples = re.findall(r"^(apiserver_admission_webhook\w+\{.*)\} (\S+)$", page, re.MULTILINE)
    return {f"up{{{TARGET}}}": 1} | {f"{name},{TARGET}}}": value for name, value in samples}


@pytest.mark.parametrize(("failure_policy", "alert"), [("Ignore", ADMITTED), ("Fail", REFUSED)])
def test_a_first_failed_call_fires_its_alert_alone(control_plane, tmp_path, failure_policy, alert):
    plane = control_plane

    def a_call_fails():
        """Whether one failed under the failurePolicy. No replica runs, so none is answered."""
        before = scrape(plane)
        dry_run = ("create", "--dry-run=server", "-f", "-")
        refusal = plane.kubectl(*dry_run, input=daemon_set("agent"), check=False).stderr
        after = scrape(plane)
        in_effect = ("failed calling webhook" in refusal) == (failure_policy == "Fail")
        return in_effect and after != before and (before, after)

    plane.kubectl("apply", "-k", MANIFESTS)
    patch = [{"op": "replace", "path": "/webhooks/0/failurePolicy", "value": failure_policy}]
    plane.api.patch(REGISTRATION, patch)
    before, after = plane.wait_until(a_call_fails, "a failed call")

    firing = f'ALERTS{{alertname=~"{ADMITTED}|{REFUSED}", alertstate="firing"}}'
    labels = f'{{alertname="{alert}", namespace="daemonguard"}}'
    query = f"count by (alertname, namespace) ({firing})"
    test = {
        "interval": "1m",
        "input_series": [
            {"series": name, "values": f"{before.get(name, '_')}x30 {value}x30"}
            for name, value in after.items()
        ],
        "promql_expr_test": [
            {"expr": query, "eval_time": "25m"},
            {"expr": query, "eval_time": "35m", "exp_samples": [{"labels": labels, "value": 1}]},
            {"expr": query, "eval_time": "55m"},
        ],
    }
    (tmp_path / "cases.yaml").write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": [test]}))
    promtool("test", "rules", tmp_path / "cases.yaml")
