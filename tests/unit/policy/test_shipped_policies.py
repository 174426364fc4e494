import pytest

from tests.support import ROOT, SHIPPED_POLICIES
from tests.support.command_line import daemonguard
from webhook.inputs.files.documents import read_documents
from webhook.policy.loading import load_policy


@pytest.mark.parametrize("policy", SHIPPED_POLICIES, ids=lambda path: path.parent.name)
def test_a_shipped_policy_passes_tests_in_which_each_of_its_rules_fires(policy):
    result = daemonguard("test", policy.parent / "tests")
    assert result.exit_code == 0, result.output
    fired = {
        rule if isinstance(rule, str) else rule["name"]
        for file in policy.parent.glob("tests/*.yaml")
        for document in read_documents(str(file))
        for case in document.value["cases"]
        for rule in case["expect"].get("rules", ())
    }
    assert fired == {rule.name for rule in load_policy(policy.parent).rules}


def test_one_command_finds_the_tests_of_every_shipped_policy():
    assert daemonguard("test", ROOT / "policies").stdout.count("ok   ") == len(SHIPPED_POLICIES)


def test_the_frozen_files_of_version_1_still_load_and_mean_the_same():
    result = daemonguard("test", ROOT / "tests/fixtures/policy-test-v1.yaml")
    assert result.exit_code == 0, result.output
