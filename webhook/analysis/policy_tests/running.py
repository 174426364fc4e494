"""Judges a case, and holds the verdict against what was expected."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from webhook.analysis.policy_tests.document import ExpectedRule
from webhook.analysis.policy_tests.loading import Trial
from webhook.common.errors import Location, internal_fault
from webhook.common.text import some_of
from webhook.inputs.files.document import Document
from webhook.policy.evaluation import Evaluation, Ruling
from webhook.policy.judge import judge
from webhook.policy.policy import Policy

_SEVEREST_FIRST = ("deny", "warn", "audit", "none")


class Difference(NamedTuple):
    location: Location
    text: str


class Result(NamedTuple):
    trial: Trial
    verdict: Evaluation
    # Empty if the case passes.
    differences: list[Difference]


def run(policy: Policy, trial: Trial) -> Result:
    verdict = judge(policy, trial.cluster, trial.change, trial.now)
    return Result(trial, verdict, list(_differences(trial, verdict)))


def _differences(trial: Trial, verdict: Evaluation) -> Iterator[Difference]:
    expectation, document = trial.expectation, trial.document.child("expect")
    if verdict.outcome != expectation.verdict:
        text = f"expected the verdict {expectation.verdict}, got {verdict.outcome}"
        yield Difference(document.locate("verdict"), text)
    fired: dict[str, list[Ruling]] = {}
    for ruling in sorted(verdict.rulings, key=lambda each: _SEVEREST_FIRST.index(each.action)):
        fired.setdefault(ruling.rule.name, []).append(ruling)
        if ruling.error:
            yield Difference(
                document.locate(), f"{ruling.rule.name} broke: {internal_fault(ruling.error)}"
            )
    if expectation.rules is None:
        return
    for index, expected in enumerate(expectation.rules):
        entry = document.child("rules", index)
        if rulings := fired.pop(expected.name, None):
            yield from _rule_differences(expected, rulings, verdict, entry)
        else:
            applies = any(rule.name == expected.name for rule in verdict.rules)
            why = (
                "it found nothing" if applies else f"{trial.change.daemon_set} is not in its scope"
            )
            yield Difference(entry.locate(), f"expected {expected.name} to fire, but {why}")
    for name, (severest, *_) in fired.items():
        if severest.action != "none":
            text = f"did not expect {name}, which fired with the action {severest.action}"
            yield Difference(document.locate("rules"), text)


def _rule_differences(
    expected: ExpectedRule, rulings: Sequence[Ruling], verdict: Evaluation, entry: Document
) -> Iterator[Difference]:
    """A rule with several findings counts as its severest, with the nodes of them all."""
    name, severest = expected.name, rulings[0]
    if severest.action == "none" and not (expected.action or expected.because):
        yield Difference(entry.locate(), f"expected {name} to fire, but an exemption waives it")
    for key, wanted, got in (
        ("action", expected.action, severest.action),
        ("because", expected.because, severest.because),
    ):
        if wanted and wanted != got:
            text = f"{name}: expected `{key}: {wanted}`, got {got or 'no such reason'}"
            yield Difference(entry.locate(key), text)
    for key, names, fleet, sets in (
        (
            "nodes",
            expected.nodes,
            verdict.context.cluster.fleet,
            [r.finding.nodes for r in rulings],
        ),
        (
            "pools",
            expected.pools,
            verdict.policy.settings.pools,
            [r.finding.pools for r in rulings],
        ),
    ):
        concerned = {each for nodes in sets for each in fleet.names(nodes)} if fleet else set()
        if names is not None and set(names) != concerned:
            yield Difference(entry.locate(key), f"{name}: {_unequal(key, set(names), concerned)}")


def _unequal(what: str, wanted: set[str], got: set[str]) -> str:
    def listed(label: str, names: Collection[str]) -> list[str]:
        return [f"{label} {some_of(sorted(names), limit=8)}"] if names else []

    parts = listed("lack", wanted - got) + listed("also have", got - wanted)
    return f"its {what} {' and '.join(parts)}"
