"""From a review to a decision. Whatever goes wrong on the way, there is one."""

import logging
from datetime import UTC, datetime
from typing import NamedTuple

from pydantic import ValidationError

from webhook.common.deadline import OutOfTime, until
from webhook.common.deep_json import holds_more_than
from webhook.common.text import printable, shortened
from webhook.kube.daemonset import DaemonSet
from webhook.kube.raw import first_fault
from webhook.kube.template_size import MAX_JUDGED_VALUES, judged_part, too_large
from webhook.placement.cluster import Cluster
from webhook.policy.change import Change, RawChange, Requester, StoredSpec, change_of
from webhook.policy.finishing import finish
from webhook.policy.judge import judge, must_be_checked
from webhook.policy.policy import Policy
from webhook.report.admission import NEEDS, denial_message, warning_lines
from webhook.server.admission.review import Decision, Review, RuleResult

log = logging.getLogger(__name__)

# With fewer values than this to judge, a DaemonSet cannot be the reason that a review is slow.
PLAIN_VALUES = 1000


class ReviewState(NamedTuple):
    """What one review is judged by, read once so that a reload cannot change it midway."""

    policy: Policy
    cluster: Cluster
    name_nodes: bool


def decide(review: Review, state: ReviewState, deadline: float | None) -> Decision:
    """`deadline` is on the clock of `perf_counter`, and None for a review too small to be slow."""
    if reason := _out_of_scope(review):
        return Decision("admit", note=reason)
    try:
        if deadline is not None and _is_large(review):
            return _judged_with_care(review, state, deadline)
        return _judged(review, state)
    except Exception as error:
        fault = first_fault(error)
        our_fault = not isinstance(error, ValidationError)
        log.error("cannot judge %s: %s", review, fault, exc_info=our_fault)
        deny = must_be_checked(state.policy, state.cluster, RawChange(review.new, review.old))
        return _unjudged(review, fault, deny=deny)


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


def _out_of_scope(review: Review) -> str:
    if review.kind not in ("DaemonSet.apps", "DaemonSet", ""):
        return f"a {review.kind} is not judged"
    if review.subresource:
        return f"the subresource {review.subresource} is not judged"
    if review.operation in ("DELETE", "CONNECT"):
        return f"{review.operation} is not judged"
    return ""


def _judged(review: Review, state: ReviewState) -> Decision:
    evaluation = judge(state.policy, state.cluster, _change(review), datetime.now(UTC))
    result = finish(evaluation, NEEDS)
    for where, error in result.faults:
        log.error("internal error in %s, judging %s", where, review, exc_info=error)
    # Once each: a rule may find thousands of things.
    findings = {RuleResult(it.rule.name, it.action, it.because): None for it in result.findings}
    denial = denial_message(result, name_nodes=state.name_nodes)
    warnings = warning_lines(result, name_nodes=state.name_nodes)
    return Decision(result.verdict, denial, warnings, list(findings), result.unchecked)


def _change(review: Review) -> Change:
    new = DaemonSet.model_validate(review.new)
    if review.namespace and new.namespace != review.namespace:
        new = new.model_copy(update={"namespace": review.namespace})
    old = None
    if review.old is not None:
        old = DaemonSet.model_validate(review.old), StoredSpec(review.old["spec"])
    return change_of(
        (new, StoredSpec(review.new["spec"])), old, Requester(review.user, review.groups)
    )


def _is_large(review: Review) -> bool:
    return holds_more_than(PLAIN_VALUES, [judged_part(review.new), judged_part(review.old)])


def _judged_with_care(review: Review, state: ReviewState, deadline: float) -> Decision:
    """Under failurePolicy Ignore a late answer admits, so size must not be a way past a policy."""
    if too_large(review.new):
        cause = f"its template has more than {MAX_JUDGED_VALUES:,} values to judge"
    else:
        try:
            with until(deadline):
                return _judged_large(review, state)
        except OutOfTime:
            cause = "its template has too many values to judge in time"
    harmless = RawChange(review.new, review.old).is_deletion or judged_part(
        review.new
    ) == judged_part(review.old)
    return _unjudged(review, f"{cause}; use fewer terms, tolerations or ports", deny=not harmless)


def _judged_large(review: Review, state: ReviewState) -> Decision:
    if not too_large(review.old):
        return _judged(review, state)
    decision = _judged(review._replace(old=None), state)
    return with_warning(decision, review, "judged as new, since its old version is too large")


def _unjudged(review: Review, cause: str, *, deny: bool) -> Decision:
    cause = shortened(printable(cause), 500)
    if deny:
        denial = f"{printable(str(review))} could not be checked: {cause}"
        return Decision("deny", denial, unchecked=True, note=cause)
    return with_warning(Decision("warn", note=cause), review, f"not checked: {cause}")
