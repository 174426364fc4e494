"""From a review to a decision. Whatever goes wrong on the way, there is one."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

from pydantic import ValidationError

from webhook.analysis.pools.review import missing_from
from webhook.cluster.deleted_store import DeletedStore
from webhook.cluster.deletions import REMEMBERED_SECONDS
from webhook.common.deadline import OutOfTime, until
from webhook.common.deadline import check as check_deadline
from webhook.common.deep_json import holds_more_than
from webhook.common.text import counted, printable, shortened, some_of
from webhook.kube.daemonset import DaemonSet
from webhook.kube.node_pool import NodePool
from webhook.kube.raw import field_at, first_fault
from webhook.kube.template_size import judged_part, too_large
from webhook.placement.cluster import Cluster
from webhook.policy import size_limits
from webhook.policy.change import (
    Change,
    DaemonSetChange,
    RawChange,
    Requester,
    StoredSpec,
    update_of,
)
from webhook.policy.evaluate import evaluate
from webhook.policy.finishing import finish
from webhook.policy.policy import Policy
from webhook.policy.waivers import must_be_checked
from webhook.report.admission import NEEDS, denial_message, message_warnings, warning_lines
from webhook.report.findings import message_lines
from webhook.report.redaction import redacted
from webhook.results.verdict import Result, RuleFinding
from webhook.server.admission.readers import Reader, sees_everything
from webhook.server.admission.review import Decision, Review

log = logging.getLogger(__name__)

# A DaemonSet with fewer values than this to judge is an ordinary one. A starved machine must not
# get it denied, so it runs out of time only once its review has used this much of the processor.
PLAIN_VALUES = 1000
PLAIN_PROCESSOR_SECONDS = 0.25
_MOST_EXPLAINED = 5  # of the DaemonSets that a pool would be without


class ReviewState(NamedTuple):
    """What one review is judged by, read once so that a reload cannot change it midway."""

    policy: Policy
    cluster: Cluster
    reader: Reader = sees_everything
    deleted: DeletedStore | None = None


def decide(review: Review, state: ReviewState, deadline: float, *, small: bool = False) -> Decision:
    """`deadline` is on the clock of `perf_counter`. A `small` review need not be measured."""
    if reason := _out_of_scope(review):
        return Decision("admit", note=reason)
    try:
        if not (small or review.is_of_pool) and _is_large(review):
            with until(deadline):
                return _judged_large(review, state, deadline)
        with until(deadline, after_using=PLAIN_PROCESSOR_SECONDS):
            return (
                _of_pool(review, state) if review.is_of_pool else _judged(review, state, deadline)
            )
    except OutOfTime:
        return _past_a_limit(review, size_limits.TOO_SLOW)
    except Exception as error:
        fault = first_fault(error)
        our_fault = not isinstance(error, ValidationError)
        log.error("cannot judge %s: %s", review, fault, exc_info=our_fault)
        deny = must_be_checked(state.policy, state.cluster, RawChange(review.new, review.old))
        # An exception's text may name a node, so only the log gets it.
        cause = f"internal error ({type(error).__name__})" if our_fault else fault
        return _unjudged(review, cause, deny=deny)


def warning(review: Review, text: str) -> str:
    # The API server drops a warning that holds a control character.
    return shortened(printable(f"{review}: {text}"), 256)


def with_warning(decision: Decision, review: Review, text: str) -> Decision:
    """The decision, with word of something that was left out of it."""
    return decision._replace(
        verdict="deny" if decision.verdict == "deny" else "warn",
        warnings=[warning(review, text), *decision.warnings],
        unchecked=True,
    )


def with_message(decision: Decision, message: str) -> Decision:
    """The policy's message, once in an answer that denies or warns."""
    if message and decision.verdict == "deny":
        return decision._replace(denial="\n".join([decision.denial, *message_lines(message)]))
    if message and decision.verdict == "warn":
        return decision._replace(warnings=[*decision.warnings, *message_warnings(message)])
    return decision


def _out_of_scope(review: Review) -> str:
    if not (review.is_of_pool or review.kind in ("DaemonSet.apps", "DaemonSet", "")):
        return f"a {review.kind} is not judged"
    if review.subresource:
        return f"the subresource {review.subresource} is not judged"
    if review.operation == "CONNECT" or (review.is_of_pool and review.operation == "DELETE"):
        return f"{review.operation} is not judged"
    if review.operation == "DELETE" and field_at(review.old, "metadata", "deletionTimestamp"):
        return "it is being deleted already"
    return ""


def _judged(review: Review, state: ReviewState, deadline: float) -> Decision:
    now = datetime.now(UTC)
    change = _change_in(review, state, now)
    (evaluation,) = evaluate(state.policy, change, now)
    # A late denial may admit, so causes and the fix get only the time that is left.
    with until(deadline):
        result = finish(evaluation, NEEDS)
    old = None if evaluation.change.replaces else evaluation.change.old
    with until(None):
        denial, warnings = state.reader(
            lambda: _texts(result), lambda: _texts(redacted(result, old))
        )
    findings = _findings(review, [result])
    return Decision(result.verdict, denial, warnings, findings, result.unchecked, result=result)


def _change_in(review: Review, state: ReviewState, now: datetime) -> Change:
    cluster = state.cluster
    requester = Requester(review.user, review.groups)
    if review.operation == "DELETE":
        deleted = DaemonSet.model_validate(review.old)
        asked = DaemonSetChange(daemon_set=deleted, deleted=True, requester=requester)
        after = cluster.without_daemon_sets({deleted.key})
        return Change(before=cluster, after=after, daemon_sets=[asked])
    daemon_set = DaemonSet.model_validate(review.new)
    if review.namespace and daemon_set.namespace != review.namespace:
        daemon_set = daemon_set.model_copy(update={"namespace": review.namespace})
    if review.old is None:
        create = DaemonSetChange(daemon_set=daemon_set, requester=requester)
        asked = _with_predecessor(create, state, now)
    else:
        check_deadline()
        new = daemon_set, StoredSpec(review.new["spec"])
        old = DaemonSet.model_validate(review.old), StoredSpec(review.old["spec"])
        asked = update_of(new, old, requester)
    return Change(before=cluster, after=cluster, daemon_sets=[asked])


def _with_predecessor(
    create: DaemonSetChange, state: ReviewState, now: datetime
) -> DaemonSetChange:
    """A create is held against the last DaemonSet of its name, if one is remembered."""
    key, cluster = create.daemon_set.key, state.cluster
    # After a forced replace, the news of the deletion may or may not have reached us.
    last = cluster.daemon_sets.get(key)
    if last is None or last.deletion_timestamp:
        last = cluster.recently_deleted.get(key)
    if last:
        return replace(create, old=last, replaces=True)
    if deleted := state.deleted and state.deleted.find(key, now):
        is_late = (now - deleted.at).total_seconds() > REMEMBERED_SECONDS
        return replace(create, old=deleted.daemon_set, replaces=True, restores=is_late)
    return create


def _texts(result: Result) -> tuple[str, list[str]]:
    return denial_message(result), warning_lines(result)


def _of_pool(review: Review, state: ReviewState) -> Decision:
    pool = NodePool.model_validate(review.new)
    results = list(missing_from(pool, state.policy, state.cluster, datetime.now(UTC)))
    if not results:
        return Decision("admit")
    summary = f"its nodes would be without {counted(len(results), 'required DaemonSet')}"

    def with_names() -> list[str]:
        names = some_of([str(result.daemon_set) for result in results], limit=_MOST_EXPLAINED)
        reasons = (warning_lines(result)[0] for result in results[:_MOST_EXPLAINED])
        return [warning(review, f"{summary}: {names}"), *reasons]

    warnings = state.reader(with_names, lambda: [warning(review, summary)])
    return Decision("warn", warnings=warnings, findings=_findings(review, results))


def _findings(review: Review, results: Sequence[Result]) -> list[RuleFinding]:
    """One for each outcome of a rule, which may find thousands. Our own faults are logged."""
    for where, error in (fault for result in results for fault in result.faults):
        log.error("internal error in %s, judging %s", where, review, exc_info=error)
    by_outcome = {
        (found.rule.name, found.action, found.because, found.exemption, found.waived_by): found
        for result in results
        for found in result.findings
    }
    return list(by_outcome.values())


def _is_large(review: Review) -> bool:
    return holds_more_than(PLAIN_VALUES, [judged_part(review.new), judged_part(review.old)])


def _past_a_limit(review: Review, cause: str) -> Decision:
    deny = size_limits.is_denied_unjudged(RawChange(review.new, review.old))
    return _unjudged(review, cause, deny=deny)


def _judged_large(review: Review, state: ReviewState, deadline: float) -> Decision:
    if too_large(review.new or review.old):
        return _past_a_limit(review, size_limits.TOO_LARGE)
    if not too_large(review.old):
        return _judged(review, state, deadline)
    decision = _judged(review._replace(old=None), state, deadline)
    return with_warning(decision, review, size_limits.OLD_TOO_LARGE)


def _unjudged(review: Review, cause: str, *, deny: bool) -> Decision:
    cause = shortened(printable(cause), 500)
    if deny and review.is_of_write:
        denial = f"{printable(str(review))} could not be checked: {cause}"
        return Decision("deny", denial, unchecked=True, note=cause)
    return with_warning(Decision("warn", note=cause), review, f"not checked: {cause}")
