import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.support import ROOT
from tests.support.installation import CHART

RULES = CHART / "files/alerts.yaml"
CASES = Path(__file__).with_name("alert_cases.yaml")


@pytest.mark.parametrize(
    "arguments", [("check", "rules", RULES), ("test", "rules", CASES)], ids=["check", "test"]
)
def test_the_rules_pass_promtool(arguments):
    promtool = shutil.which("promtool") or pytest.skip("promtool, from Prometheus, is not on PATH")
    result = subprocess.run([promtool, *arguments], capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stdout + result.stderr


def test_every_alert_is_documented_and_has_a_firing_and_a_quiet_case():
    alerts = {rule["alert"] for rule in yaml.safe_load(RULES.read_text())["groups"][0]["rules"]}
    tests = yaml.safe_load(CASES.read_text())["tests"]
    cases = [case for test in tests for case in test["alert_rule_test"]]
    assert {case["alertname"] for case in cases if "exp_alerts" in case} == alerts
    assert {case["alertname"] for case in cases if "exp_alerts" not in case} == alerts
    manual = (ROOT / "docs/reference/metrics.md").read_text().partition("## Alerts")[2]
    assert set(re.findall(r"^\| `(\w+)` \| \w", manual, re.M)) == alerts
