"""From a review to a decision. Whatever goes wrong on the way, there is one."""

import logging
from datetime import UTC, datetime
from typing import NamedTuple

from pydantic import ValidationError

from webhook.common.deadline import OutOfTime, until
from webhook.common.deadline import check as check_deadline
from webhook.common.deep_json import holds_more_than
from webhook.common.text import printable, shortened
from webhook.kube.daemonset import DaemonSet
from webhook.kube.raw import first_fault
from webhook.kube.template_size import judged_part, too_large
from webhook.placement.cluster import Cluster
from webhook.policy import size_limits
from webhook.policy.change import (
    Change,
    DaemonSetChange,
    RawChange,
    Requester,
    StoredSpec,
    change_of,
)
from webhook.policy.evaluate import evaluate
from webhook.policy.finishing import finish
from webhook.policy.policy import Policy
from webhook.policy.waivers import must_be_checked
from webhook.report.admission import NEEDS, denial_message, message_warnings, warning_lines
from webhook.report.findings import message_lines
from webhook.report.redaction import redacted
from webhook.results.verdict import Result
from webhook.server.admission.readers import Reader, sees_everything
from webhook.server.admission.review import Decision, Review, RuleResult

log = logging.getLogger(__name__)

# A DaemonSet with fewer values than this to judge is an ordinary one. A starved machine must not
# get it denied, so it runs out of time only once its review has used this much of the processor.
PLAIN_VALUES = 1000
PLAIN_PROCESSOR_SECONDS = 0.25


class ReviewState(NamedTuple):
    """What one review is judged by, read once so that a reload cannot change it midway."""

    policy: Policy
    cluster: Cluster
    reader: Reader = sees_everything


def decide(review: Review, state: ReviewState, deadline: float, *, small: bool = False) -> Decision:
    """`deadline` is on the clock of `perf_counter`. A `small` review need not be measured."""
    if reason := _out_of_scope(review):
        return Decision("admit", note=reason)
    try:
        if not small and _is_large(review):
            with until(deadline):
                return _judged_large(review, state, deadline)
        with until(deadline, after_using=PLAIN_PROCESSOR_SECONDS):
            return _judged(review, state, deadline)
    except OutOfTime:
        return _past_a_limit(review, size_limits.TOO_SLOW)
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


def with_message(decision: Decision, message: str) -> Decision:
    """The policy's message, once in an answer that denies or warns."""
    if decision.verdict == "deny":
        return decision._replace(denial="\n".join([decision.denial, *message_lines(message)]))
    if decision.verdict == "warn":
        return decision._replace(warnings=[*decision.warnings, *message_warnings(message)])
    return decision


def _out_of_scope(review: Review) -> str:
    if review.kind not in ("DaemonSet.apps", "DaemonSet", ""):
        return f"a {review.kind} is not judged"
    if review.subresource:
        return f"the subresource {review.subresource} is not judged"
    if review.operation in ("DELETE", "CONNECT"):
        return f"{review.operation} is not judged"
    return ""


def _judged(review: Review, state: ReviewState, deadline: float) -> Decision:
    cluster = state.cluster
    change = Change(before=cluster, after=cluster, daemon_sets=[_change(review, cluster)])
    (evaluation,) = evaluate(state.policy, change, datetime.now(UTC))
    # A late denial may admit, so causes and the fix get only the time that is left.
    with until(deadline):
        result = finish(evaluation, NEEDS)
    for where, error in result.faults:
        log.error("internal error in %s, judging %s", where, review, exc_info=error)
    # Once each: a rule may find thousands of things.
    findings = {
        RuleResult(it.rule.name, it.action, it.because, it.exemption, it.waived_by): None
        for it in result.findings
    }
    old = None if evaluation.change.replaces else evaluation.change.old
    denial, warnings = state.reader(lambda: _texts(result), lambda: _texts(redacted(result, old)))
    return Decision(
        result.verdict, denial, warnings, list(findings), result.unchecked, result=result
    )


def _texts(result: Result) -> tuple[str, list[str]]:
    return denial_message(result), warning_lines(result)


def _change(review: Review, cluster: Cluster) -> DaemonSetChange:
    new = DaemonSet.model_validate(review.new)
    if review.namespace and new.namespace != review.namespace:
        new = new.model_copy(update={"namespace": review.namespace})
    version, requester = (
        (new, StoredSpec(review.new["spec"])),
        Requester(review.user, review.groups),
    )
    if review.old is not None:
        check_deadline()
        old = DaemonSet.model_validate(review.old), StoredSpec(review.old["spec"])
        return change_of(version, old, requester)
    # After a forced replace, the news of the deletion may or may not have reached us.
    held = cluster.daemon_sets.get(new.key)
    if held is None or held.deletion_timestamp:
        held = cluster.recently_deleted.get(new.key)
    return change_of(version, None, requester, replaced=held)


def _is_large(review: Review) -> bool:
    return holds_more_than(PLAIN_VALUES, [judged_part(review.new), judged_part(review.old)])


def _past_a_limit(review: Review, cause: str) -> Decision:
    deny = size_limits.is_denied_unjudged(RawChange(review.new, review.old))
    return _unjudged(review, cause, deny=deny)


def _judged_large(review: Review, state: ReviewState, deadline: float) -> Decision:
    if too_large(review.new):
        return _past_a_limit(review, size_limits.TOO_LARGE)
    if not too_large(review.old):
        return _judged(review, state, deadline)
    decision = _judged(review._replace(old=None), state, deadline)
    return with_warning(decision, review, size_limits.OLD_TOO_LARGE)


def _unjudged(review: Review, cause: str, *, deny: bool) -> Decision:
    cause = shortened(printable(cause), 500)
    if deny:
        denial = f"{printable(str(review))} could not be checked: {cause}"
        return Decision("deny", denial, unchecked=True, note=cause)
    return with_warning(Decision("warn", note=cause), review, f"not checked: {cause}")
