import re
from pathlib import Path

import pytest
import yaml

from tests.support import ROOT
from tests.support.installation import ALERTS, promtool

CASES = Path(__file__).with_name("alert_cases.yaml")


@pytest.mark.parametrize(
    "arguments", [("check", "rules", ALERTS), ("test", "rules", CASES)], ids=["check", "test"]
)
def test_the_rules_pass_promtool(arguments):
    promtool(*arguments)


def test_every_alert_is_documented_and_has_a_quiet_case_and_fires_with_a_namespace():
    alerts = {rule["alert"] for rule in yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]}
    tests = yaml.safe_load(CASES.read_text())["tests"]
    cases = [case for test in tests for case in test["alert_rule_test"]]
    assert {case["alertname"] for case in cases if "exp_alerts" in case} == alerts
    assert {case["alertname"] for case in cases if "exp_alerts" not in case} == alerts
    fired = [alert for case in cases for alert in case.get("exp_alerts", [])]
    assert all(alert["exp_labels"]["namespace"] for alert in fired)
    manual = (ROOT / "docs/reference/metrics.md").read_text().partition("## Alerts")[2]
    assert set(re.findall(r"^\| `(\w+)` \| \w", manual, re.M)) == alerts
