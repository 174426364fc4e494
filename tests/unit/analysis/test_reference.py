import json
import re

import pytest
from jsonschema import Draft202012Validator

from scripts.generate import generated
from tests.support import ROOT, SHIPPED_POLICIES
from tests.support.command_line import daemonguard
from webhook.analysis.manual import manual_of
from webhook.analysis.policy_tests import document as suite_format
from webhook.checks.sdk.check import Check
from webhook.checks.sdk.registry import check_names
from webhook.common.errors import InputError, Location
from webhook.inputs.files.documents import parse_documents, read_documents
from webhook.policy import document as policy_format
from webhook.policy.loading import layered_policy


def schema(name):
    loaded = json.loads((ROOT / f"policies/schema/{name}.json").read_text())
    Draft202012Validator.check_schema(loaded)
    return Draft202012Validator(loaded)


def parsed(text):
    [document] = parse_documents(text.encode(), "text")
    return document


@pytest.mark.parametrize("name", check_names())
def test_a_checks_example_fires_and_passes_as_its_manual_says(name):
    manual = manual_of(name)
    example = manual.example
    assert example.fires.findings
    assert not example.fires.unchecked
    assert not example.passes.findings
    assert all(parameter.description for parameter in manual.parameters)


def test_the_generated_files_are_up_to_date():
    stale = [path for path, text in generated().items() if (ROOT / path).read_text() != text]
    assert not stale, "run `make generate`"


def test_list_checks_names_every_check_in_every_format():
    listed = json.loads(daemonguard("list-checks", "-o", "json").stdout)
    assert [check["name"] for check in listed["checks"]] == check_names()
    rows = daemonguard("list-checks").stdout.splitlines()[1:]
    assert [row.split()[0] for row in rows] == check_names()
    markdown = daemonguard("list-checks", "-o", "markdown").stdout
    assert re.findall(r"^## (.*)", markdown, re.MULTILINE) == check_names()


def test_one_checks_manual_has_its_parameters_and_the_real_message():
    text = daemonguard("list-checks", "forbidden-nodes").stdout
    assert "nodes (required)" in text
    assert "demo/agent would run on 1 node in the forbidden set virtual" in text


def test_an_unknown_check_gets_a_suggestion():
    result = daemonguard("list-checks", "covrage")
    assert result.exit_code == 2
    assert "did you mean coverage?" in result.stderr


def test_the_schemas_accept_every_shipped_and_frozen_file():
    fixtures = ROOT / "tests/fixtures"
    for name, files in {
        "policy": [*SHIPPED_POLICIES, fixtures / "policy-v1.yaml"],
        "policy-test": [*ROOT.glob("policies/**/*.test.yaml"), fixtures / "policy-test-v1.yaml"],
    }.items():
        validator = schema(name)
        for file in files:
            [document] = read_documents(str(file))
            validator.validate(document.value)


@pytest.mark.parametrize(
    "rule",
    [
        "{name: a, check: covrage}",
        "{check: coverage}",
        "{name: a, check: coverage, taints: [a]}",
        "{name: a, check: coverage, min: all}",
        "{name: a, check: coverage, min: -1}",
        "{name: a, check: coverage, action: block}",
        "{name: a, check: coverage, for: []}",
        "{name: a, check: coverage, for: monitoring/*}",
        "{name: a, check: coverage, for: [monitoring]}",
        "{name: a, check: required-toleration, taints: [gpu]}",
        "{name: a, check: only-nodes}",
        "{name: a, check: ineffective-placement, ignore: [nothing]}",
    ],
)
def test_the_policy_schema_refuses_what_the_loader_refuses(rule):
    document = parsed(f"version: 1\nrules: [{rule}]")
    assert not schema("policy").is_valid(document.value)
    with pytest.raises(InputError):
        layered_policy({Location("text"): [document]})


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("admit", "allow"), ("pod:", "spec:"), ("[a]", "a"), ("count: 2", "count: 0"), ("1", "2")],
)
def test_the_test_schema_refuses_typical_mistakes(right, wrong):
    text = """
        version: 1
        nodes: {web: {count: 2}}
        cases: [{name: a, daemonSet: {name: a/b, pod: {}}, expect: {verdict: admit, rules: [a]}}]
    """
    assert schema("policy-test").is_valid(parsed(text).value)
    assert not schema("policy-test").is_valid(parsed(text.replace(right, wrong)).value)


@pytest.mark.parametrize(
    ("page", "model"),
    [
        ("policy", Check),
        ("policy", policy_format.PolicyDocument),
        ("policy", policy_format.Pool),
        ("policy", policy_format.ExemptionDocument),
        ("policy-tests", suite_format.SuiteDocument),
        ("policy-tests", suite_format.CaseDocument),
        ("policy-tests", suite_format.CompactNode),
        ("policy-tests", suite_format.CompactDaemonSet),
        ("policy-tests", suite_format.ExpectedRule),
    ],
)
def test_the_docs_name_every_key_of_a_format(page, model):
    text = (ROOT / f"docs/reference/{page}.md").read_text()
    keys = [field.alias or name for name, field in model.model_fields.items()]
    assert [key for key in keys if f"`{key}`" not in text] == []
