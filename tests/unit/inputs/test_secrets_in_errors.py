"""No error quotes an object that we skip, an env value or an argument: CI logs are public."""

import json

import pytest

from tests.support.command_line import daemonguard
from tests.support.input_cases import MINIMAL, document_of

SECRET = "8675309"
NODE = "apiVersion: v1\nkind: Node\nmetadata: {name: a}\n"
POLICY = "version: 1\nrules: [{name: a, check: empty-coverage}]"
BAD_VALUES = [
    *(start + SECRET for start in ("*", "!!bool ", "!!null ", "!!binary ", "@", '"', "%", "!a!")),
    *(form % SECRET for form in ("%s: a", '"\\%s"', "{{ %s }}", "[%s", "|%s", "{[%s]: a}")),
    f"{{<<: {SECRET}}}",
]
BAD_CONTAINERS = [
    f"env: [{{name: A, value: {SECRET}}}]",
    f"env: [{{name: A, value: a,{SECRET}}}]",
    f"env: [A={SECRET}]",
    f"env: A={SECRET}",
    f"args: [--pin, {SECRET}]",
    f"command: login {SECRET}",
]


def with_container(fields):
    daemon_set = json.dumps(document_of(MINIMAL).value)
    return "--- " + daemon_set.replace('"image"', f'{fields}, "image"')


BAD_FILES = [
    *(f"apiVersion: v1\nkind: Secret\nstringData:\n  pin: {value}\n" for value in BAD_VALUES),
    *map(with_container, BAD_CONTAINERS),
    f'{{"kind": "Secret", "data": {{"pin": x{SECRET}}}}}',
    f"PIN={SECRET}",
    f"PIN={SECRET} kind=DaemonSet",
    f"- {SECRET}",
    f"{SECRET}: a",
]


@pytest.mark.parametrize("text", BAD_FILES, ids=range(len(BAD_FILES)))
def test_no_command_quotes_it(tmp_path, monkeypatch, text):
    monkeypatch.chdir(tmp_path)
    for name, content in {"bad": text, "agent": MINIMAL, "nodes": NODE, "policy": POLICY}.items():
        (tmp_path / name).write_text(content)
    statuses = set()
    for words in (
        "check bad --snapshot nodes",
        "check agent --old bad --snapshot nodes",
        "check agent --snapshot bad",
        "what-if -f bad --snapshot nodes",
        "audit --kubeconfig bad",
    ):
        result = daemonguard(*words.split(), "--policy", "policy")
        assert SECRET not in result.stdout + result.stderr, words
        statuses.add(result.exit_code)
    assert 2 in statuses
