"""Judges a case, and holds the verdict against what was expected."""

from collections.abc import Collection, Iterator, Sequence

from webhook.analysis.policy_tests.document import ExpectedRule
from webhook.analysis.policy_tests.loading import Case, suite_from
from webhook.common.errors import InputError, Location, internal_fault
from webhook.common.text import some_of
from webhook.inputs.files.documents import Document, read_documents
from webhook.policy.finishing import finish
from webhook.policy.judge import judge
from webhook.policy.policy import Policy
from webhook.results.authoring import CaseResult, Difference
from webhook.results.needs import SEVEREST_FIRST, Needs
from webhook.results.verdict import Result, RuleFinding


def run_file(path: str, policy: Policy | None) -> list[CaseResult]:
    """A policy that is given replaces the one that the file names."""
    suites = [suite_from(document, policy) for document in read_documents(path)]
    if not suites:
        raise InputError("no tests found: the file is empty", Location(path))
    return [run(suite.policy, case) for suite in suites for case in suite.cases]


def run(policy: Policy, case: Case) -> CaseResult:
    result = finish(judge(policy, case.cluster, case.change, case.now), Needs(not_evaluated=False))
    return CaseResult(
        case.name, case.document.locate(), result, list(_differences(policy, case, result))
    )


def _differences(policy: Policy, case: Case, result: Result) -> Iterator[Difference]:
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
    for finding in sorted(result.findings, key=lambda each: SEVEREST_FIRST.index(each.action)):
        fired.setdefault(finding.rule.name, []).append(finding)
    for index, expected in enumerate(expectation.rules):
        entry = document.child("rules", index)
        if findings := fired.pop(expected.name, None):
            yield from _rule_differences(expected, findings, result, entry)
        else:
            applies = any(rule.name == expected.name for rule in result.rules)
            why = "it found nothing" if applies else f"{result.daemon_set} is not in its scope"
            if any(it.name == expected.name and it.check.audit_only for it in policy.rules):
                why = "only an audit judges it"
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
    nodes = {node for each in findings for node in fleet.names(each.nodes)} if fleet else set()
    pools = {pool for each in findings for pool in each.pools}
    for key, names, found in (("nodes", expected.nodes, nodes), ("pools", expected.pools, pools)):
        if names is not None and set(names) != found:
            yield Difference(entry.locate(key), f"{name}: {_unequal(key, set(names), found)}")


def _unequal(what: str, wanted: set[str], got: set[str]) -> str:
    def listed(label: str, names: Collection[str]) -> list[str]:
        return [f"{label} {some_of(sorted(names), limit=8)}"] if names else []

    parts = listed("lack", wanted - got) + listed("also have", got - wanted)
    return f"its {what} {' and '.join(parts)}"
