"""From an Evaluation to a Result. The verdict is settled already, and nothing here can undo it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

from webhook.checks.sdk.context import NO_NODES
from webhook.checks.sdk.placed import JudgedPools
from webhook.common import deadline
from webhook.common.errors import InputError, Location
from webhook.common.text import named, some_of
from webhook.kube import kinds
from webhook.kube.daemonset import LABELS_FIELD
from webhook.placement.notes import Detail, Note
from webhook.policy.evaluation import Evaluation, Ruling, verdict_of
from webhook.policy.fixes import FixSearch, with_fixes
from webhook.results.needs import Needs
from webhook.results.verdict import Fault, Result, RuleFinding

T = TypeVar("T")
# Takes the path of a manifest's field.
Locate = Callable[..., Location | None]

_NO_ROLLBACK = Detail("this is no rollback: that revision was undone, or made under break-glass")


def finish(evaluation: Evaluation, needs: Needs, locate: Locate | None = None) -> Result:
    if not evaluation.change.deleted:
        return _Finisher(evaluation, needs, locate).result()
    result = _Finisher(evaluation, needs.without_fixes, locate).result()
    # The deleted version was judged, so its nodes and pools are those of before the change.
    covered = {name: word for name, word in sorted(result.pools.items()) if word != "never"}
    return replace(
        result,
        deleted=True,
        desired=None if result.desired is None else 0,
        old_desired=result.desired,
        pool_changes={name: (word, "never") for name, word in covered.items()},
        coverage=None,
    )


def lack_of_nodes(results: Iterable[Result]) -> list[InputError]:
    """For a command, a rule that had no nodes to read is an error."""
    reasons = [result.lacked_nodes for result in results if result.lacked_nodes]
    return [InputError(f"some rules need nodes: {reason}") for reason in reasons[:1]]


def _unused_exemptions(evaluation: Evaluation, denial: Ruling) -> Iterator[Detail]:
    """Those that are worth a word: they have expired, or would waive every denial."""
    for exemption in evaluation.exemptions:
        key, has_expired = exemption.annotation, exemption.has_expired(evaluation.now)
        waives_all = all(exemption.waives(ruling.rule) for ruling in evaluation.with_action("deny"))
        if has_expired and exemption.waives(denial.rule):
            yield Detail(f"its exemption expired {exemption.end}")
        elif key and waives_all and not (has_expired or exemption.nodes):
            when = "first" if evaluation.change.deleted else "in the same change"
            yield Detail(f"in an emergency, set or alter the annotation {key} {when}")


def _unknown_scope(evaluation: Evaluation) -> Iterator[Note]:
    daemon_set, cluster = evaluation.change.daemon_set, evaluation.context.cluster
    scoped = [rule.name for rule in evaluation.rules if rule.check.namespaces]
    if scoped and daemon_set.namespace not in cluster.namespaces:
        message = (
            f"its Namespace was not read, so the rules for some namespaces apply: {some_of(scoped)}"
        )
        yield Note("no-namespace", message)
    if evaluation.change.installed and not cluster.knows(kinds.DAEMON_SET, LABELS_FIELD):
        rules = evaluation.policy.rules
        if names := [
            rule.name for rule in rules if rule.check.selector and rule.check.names(daemon_set)
        ]:
            message = f"not evaluated: the selector of {some_of(names)}; take the snapshot again"
            yield Note("no-labels", message)


def _pool_changes(evaluation: Evaluation) -> Iterator[tuple[str, tuple[str | None, str]]]:
    context, baseline = evaluation.context, evaluation.baseline
    if not (new := context.pools):
        return
    if not (baseline and context.old and (old := context.old.pools)):
        yield from ((name, (None, _word_for(new, name))) for name in sorted(new.fleet.pools))
        return
    moved = new.fleet.pools_of(old.runnable ^ new.runnable)
    for name in sorted(new.fleet.pools):
        before, after = _word_for(baseline.context.pools, name), _word_for(new, name)
        if before != after or (after == "sometimes" and name in moved):
            yield name, (before, after)


def _word_for(placed: JudgedPools | None, pool: str) -> str:
    return placed.word_for(pool) if placed and placed.fleet.of_pool.get(pool) else "no such pool"


def _altered_objects(evaluation: Evaluation, ruling: Ruling) -> Iterator[Detail]:
    """Says what else changes, since the DaemonSet itself may be as it was."""
    before, change, pools = evaluation.before, evaluation.change, evaluation.context.pools
    if before is None or ruling.because in ("existing", "unchecked"):
        return
    concerned = pools.fleet.pools_of(ruling.finding.pools) if pools else []
    groups: dict[tuple[str, str], list[str]] = {}
    for altered in before.alterations:
        is_pool = altered.kind is kinds.NODE_POOL
        if is_pool and concerned:
            is_cause = altered.name in concerned
        else:
            is_cause = not change.spec_changed and altered.concerns(change.daemon_set)
        if is_cause:
            noun = "pool" if is_pool else altered.kind.name
            groups.setdefault((altered.verb, noun), []).append(altered.name)
    for (verb, noun), names in sorted(groups.items()):
        yield Detail(f"this change {verb} the {named(noun, names)}")


class _Finisher:
    def __init__(self, evaluation: Evaluation, needs: Needs, locate: Locate | None) -> None:
        self._evaluation = evaluation
        self._needs = needs
        self._locate = locate
        self._faults = [
            Fault(f"rule {ruling.rule.name}", ruling.error)
            for ruling in evaluation.rulings
            if ruling.error
        ]

    def result(self) -> Result:
        context, needs, rulings = self._evaluation.context, self._needs, self._evaluation.reported
        findings = [self._finding(ruling) for ruling in rulings]
        verdict = verdict_of(rulings)
        lacked = any(
            finding.because == "unchecked" and finding.code == NO_NODES for finding in findings
        )
        notes = self._attempt("a note", self._caveats) if needs.not_evaluated else None
        result = Result(
            daemon_set=context.daemon_set,
            verdict=verdict,
            rules=[rule.summary for rule in self._evaluation.rules],
            findings=findings,
            not_evaluated=notes or (),
            fleet=context.cluster.fleet,
            desired=None if context.why_no_nodes else context.nodes.placement.desired,
            lacked_nodes=context.why_no_nodes if lacked else None,
            faults=self._faults,
            on_admission=context.on_admission,
            message="" if verdict == "admit" else self._evaluation.policy.message,
            cluster=context.cluster.name,
        )
        if needs.before_and_after:
            result = self._with_before_and_after(result)
        if findings and (needs.fix or needs.fix_for_each_finding):
            [result] = with_fixes([result], FixSearch([self._evaluation]), needs)
        return result

    def _with_before_and_after(self, result: Result) -> Result:
        context = self._evaluation.context
        pools = context.pools
        result = replace(
            result,
            pools={name: _word_for(pools, name) for name in pools.fleet.pools} if pools else {},
            pool_changes=dict(_pool_changes(self._evaluation)),
        )
        if context.why_no_nodes:
            return result
        old, coverage, baseline = None, None, self._evaluation.baseline
        if baseline and not baseline.context.why_no_nodes:
            old = baseline.moved(baseline.context.nodes.placement.desired)
        if result.desired:
            coverage = self._attempt("the forecast", lambda: context.nodes.coverage)
        virtual = context.settings.conventions.virtual.select(context.nodes.fleet)
        return replace(result, old_desired=old, virtual_nodes=virtual, coverage=coverage)

    def _finding(self, ruling: Ruling) -> RuleFinding:
        rule, finding, needs = ruling.rule, ruling.finding, self._needs
        context = self._evaluation.context
        wants_causes = needs.causes_of_each_finding and not context.why_no_nodes
        pools = context.pools if finding.pools else None
        leaves = self._attempt("the value of `leaves`", finding.leaves) if finding.leaves else None
        return RuleFinding(
            rule=rule.summary,
            code=finding.code,
            headline=finding.headline,
            public_headline=finding.public_headline,
            action=ruling.action,
            because=ruling.because,
            exemption=ruling.exemption.summary(self._evaluation.now) if ruling.exemption else None,
            waived_by=ruling.waived_by,
            unchecked=finding.unchecked,
            nodes=finding.nodes,
            pools=pools.fleet.pools_of(finding.pools) if pools else [],
            location=self._locate(*finding.path) if self._locate else None,
            confirm_drop=finding.confirmation() if finding.confirmation else None,
            leaves=leaves,
            details=self._details(ruling) if ruling.action in needs.details else (),
            causes=context.nodes.why_not_running(finding.nodes) if wants_causes else (),
        )

    def _details(self, ruling: Ruling) -> list[Detail]:
        where = f"the causes of rule {ruling.rule.name}"
        details = self._attempt(where, lambda: list(dict.fromkeys(ruling.finding.details()))) or []
        details += _altered_objects(self._evaluation, ruling)
        if ruling.action == "deny":
            if ruling.rule.allows_rollbacks and self._evaluation.rollback == "unsettled":
                details.append(_NO_ROLLBACK)
            details += _unused_exemptions(self._evaluation, ruling)
        return details

    def _caveats(self) -> list[Note]:
        evaluation = self._evaluation
        failed = [ruling.rule for ruling in evaluation.rulings if ruling.error]
        checks = [rule.check for rule in evaluation.rules if rule not in failed]
        own = [note for check in checks for note in check.caveats(evaluation.context)]
        if evaluation.context.pools_stand_in:
            reason = evaluation.context.why_no_nodes
            own.append(Note(NO_NODES, f"only the pools were judged, and no live node: {reason}"))
        return list(dict.fromkeys([*own, *_unknown_scope(evaluation)]))

    def _attempt(self, where: str, compute: Callable[[], T]) -> T | None:
        try:
            deadline.check()
            return compute()
        except deadline.OutOfTime:
            return None
        except Exception as error:  # noqa: BLE001 (the verdict stands, and the fault is reported)
            self._faults.append(Fault(where, error))
            return None
