"""Finds the test files, judges each case, and holds the verdict against what was expected."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from webhook.analysis.audit.whole_cluster import audit
from webhook.analysis.policy_tests.document import ExpectedRule
from webhook.analysis.policy_tests.loading import Case, suite_from
from webhook.checks.findings.deletions import GuardsDeletions
from webhook.common.errors import InputError, Location, internal_fault
from webhook.common.text import some_of
from webhook.inputs.files.disk import decode, files_under, read_bytes
from webhook.inputs.files.documents import Document, read_documents
from webhook.placement.notes import Note
from webhook.policy.evaluate import evaluate
from webhook.policy.finishing import finish
from webhook.policy.policy import Policy
from webhook.results.authoring import CaseResult, Difference
from webhook.results.needs import SEVEREST_FIRST, Needs
from webhook.results.verdict import WORST_FIRST, Result, RuleFinding

_CASES = re.compile(r"^cases *:", re.MULTILINE)

_NEEDS = Needs(not_evaluated=False, observations=False, pools=False)


def find_tests(paths: Sequence[str]) -> tuple[list[str], list[InputError]]:
    """Each file itself, and the tests in each folder and its subfolders, in name order."""
    files: list[str] = []
    errors: list[InputError] = []
    unreadable: list[InputError] = []
    for path in paths:
        if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises for some names)
            files.append(path)
        elif tests := [str(file) for file in files_under(path, unreadable) if _is_test(file)]:
            files += tests
        else:
            errors.append(InputError("no tests found; name them *.test.yaml", Location(path)))
    if unreadable:
        raise unreadable[0]
    return list(dict.fromkeys(files)), errors


def _is_test(file: Path) -> bool:
    """Told without parsing, so that a test with broken YAML is reported rather than missed."""
    if file.suffix not in (".yaml", ".yml"):
        return False
    if file.stem.endswith(".test"):
        return True
    return bool(_CASES.search(decode(read_bytes(str(file)), str(file))))


def run_file(path: str, policy: Policy | None) -> tuple[list[CaseResult], list[Note]]:
    """A policy that is given replaces the one that the file names, whose warnings are returned."""
    suites = [suite_from(document, policy) for document in read_documents(path)]
    if not suites:
        raise InputError("no tests found: the file is empty", Location(path))
    results = [run(case) for suite in suites for case in suite.cases]
    return results, [warning for suite in suites for warning in suite.warnings]


def run(case: Case) -> CaseResult:
    result = _result(case)
    return CaseResult(case.name, case.document.locate(), result, list(_differences(case, result)))


def _result(case: Case) -> Result:
    policy, subject = case.policy, case.subject
    if subject and case.operation != "audit":
        results = [finish(judged, _NEEDS) for judged in evaluate(policy, case.change, case.now)]
    else:
        results = [
            audited.result
            for audited in audit(policy, case.cluster, case.now, _NEEDS).daemon_sets
            if subject is None or audited.daemon_set.key == subject.daemon_set.key
        ]
    if not results:
        raise case.document.error("there is no DaemonSet to audit, and no rule requires one")
    return replace(
        min(results, key=lambda result: WORST_FIRST.index(result.verdict)),
        rules=[rule for result in results for rule in result.rules],
        findings=[finding for result in results for finding in result.findings],
        faults=[fault for result in results for fault in result.faults],
    )


def _why_silent(name: str, case: Case, result: Result) -> str:
    rule = next((rule for rule in case.policy.rules if rule.name == name), None)
    if rule is None:
        return f"it is not for the cluster {case.cluster.name}"
    if rule.check.audit_only and case.operation == "apply":
        return "only an audit judges it; set `operation: audit`"
    if case.operation == "prune" and not isinstance(rule.check, GuardsDeletions):
        return "it does not judge removals"
    if any(applied.name == name for applied in result.rules):
        return "it found nothing"
    return f"{result.daemon_set} is not in its scope" if case.subject else "its scope is empty"


def _differences(case: Case, result: Result) -> Iterator[Difference]:
    expectation, document = case.expectation, case.document.child("expect")
    if result.verdict != expectation.verdict:
        text = f"expected the verdict {expectation.verdict}, got {result.verdict}"
        yield Difference(document.locate("verdict"), text)
    for where, error in result.faults:
        text = f"{where.removeprefix('rule ')} broke: {internal_fault(error)}"
        yield Difference(document.locate(), text)
    if expectation.rules is None:
        return
    fired: dict[str, list[RuleFinding]] = {}
    for finding in sorted(
        result.findings, key=lambda finding: SEVEREST_FIRST.index(finding.action)
    ):
        fired.setdefault(finding.rule.name, []).append(finding)
    for index, expected in enumerate(expectation.rules):
        entry = document.child("rules", index)
        if findings := fired.pop(expected.name, None):
            yield from _rule_differences(expected, findings, result, entry)
        else:
            why = _why_silent(expected.name, case, result)
            yield Difference(entry.locate(), f"expected {expected.name} to fire, but {why}")
    for name, (severest, *_) in fired.items():
        if severest.action != "none":
            text = f"did not expect {name}, which fired with the action {severest.action}"
            yield Difference(document.locate("rules"), text)


def _rule_differences(
    expected: ExpectedRule, findings: Sequence[RuleFinding], result: Result, entry: Document
) -> Iterator[Difference]:
    """A rule with several findings counts as its severest, with the nodes of them all."""
    name, severest, fleet = expected.name, findings[0], result.fleet
    if severest.action == "none" and not (expected.action or expected.because):
        yield Difference(entry.locate(), f"expected {name} to fire, but an exemption waives it")
    for key, wanted, got in (
        ("action", expected.action, severest.action),
        ("because", expected.because, severest.because),
    ):
        if wanted and wanted != got:
            text = f"{name}: expected `{key}: {wanted}`, got {got or 'no such reason'}"
            yield Difference(entry.locate(key), text)
    nodes = (
        {node for finding in findings for node in fleet.names(finding.nodes)} if fleet else set()
    )
    pools = {pool for finding in findings for pool in finding.pools}
    for key, names, found in (("nodes", expected.nodes, nodes), ("pools", expected.pools, pools)):
        if names is not None and set(names) != found:
            yield Difference(entry.locate(key), f"{name}: {_unequal(key, set(names), found)}")


def _unequal(what: str, wanted: set[str], got: set[str]) -> str:
    def listed(label: str, names: Collection[str]) -> list[str]:
        return [f"{label} {some_of(sorted(names), limit=8)}"] if names else []

    parts = listed("lack", wanted - got) + listed("also have", got - wanted)
    return f"its {what} {' and '.join(parts)}"
