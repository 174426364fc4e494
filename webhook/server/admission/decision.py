"""From a review to a decision. Whatever goes wrong on the way, there is one."""

import logging
import time
from datetime import UTC, datetime
from typing import NamedTuple

from pydantic import ValidationError

from webhook.common.deep_json import holds_more_than
from webhook.common.text import printable, shortened
from webhook.kube.daemonset import DaemonSet
from webhook.kube.pod import PLACEMENT_PATHS
from webhook.kube.raw import field_at, first_fault
from webhook.kube.template_size import MAX_JUDGED_VALUES, judged_part, too_large
from webhook.placement.cluster import Cluster
from webhook.policy.change import Change, Requester
from webhook.policy.evaluation import Evaluation
from webhook.policy.judge import judge
from webhook.policy.policy import Policy
from webhook.report.admission import denial_message, warning_lines
from webhook.server.admission.review import Decision, Review, RuleResult
from webhook.server.admission.time_limit import OutOfTime, within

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
        deny = state.policy.when_unchecked == "deny" and not _must_pass(review, state.cluster)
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
    verdict = judge(state.policy, state.cluster, _change(review), datetime.now(UTC))
    findings: dict[RuleResult, None] = {}  # once each: a rule may find thousands of things
    for ruling in verdict.rulings:
        findings[RuleResult(ruling.rule.name, ruling.action, ruling.because)] = None
        if ruling.error is not None:
            log.error("rule %s failed on %s", ruling.rule.name, review, exc_info=ruling.error)
    try:
        denial, warnings = _worded(verdict, state)
    except Exception:
        # Causes and fixes are worked out last. A fault in one must not undo the verdict.
        log.exception("cannot explain the verdict on %s", review)
        denial, warnings = _worded(verdict.headlines_only(), state)
    return Decision(verdict.outcome, denial, warnings, list(findings), verdict.unchecked)


def _worded(verdict: Evaluation, state: ReviewState) -> tuple[str, list[str]]:
    denied = verdict.outcome == "deny"
    denial = denial_message(verdict, name_nodes=state.name_nodes) if denied else ""
    return denial, warning_lines(verdict, name_nodes=state.name_nodes)


def _change(review: Review) -> Change:
    new = DaemonSet.model_validate(review.new)
    if review.namespace and new.namespace != review.namespace:
        new = new.model_copy(update={"namespace": review.namespace})
    requester = Requester(review.user, review.groups)
    if review.old is None:
        return Change(new, requester=requester)
    old = DaemonSet.model_validate(review.old)
    new_spec, old_spec = review.new["spec"], review.old["spec"]
    template_changed = new_spec["template"] != old_spec["template"]
    return Change(
        new,
        old=old,
        spec_changed=template_changed or new_spec != old_spec,
        template_changed=template_changed,
        requester=requester,
    )


def _is_large(review: Review) -> bool:
    return holds_more_than(PLAIN_VALUES, [judged_part(review.new), judged_part(review.old)])


def _judged_with_care(review: Review, state: ReviewState, deadline: float) -> Decision:
    """Under failurePolicy Ignore a late answer admits, so size must not be a way past a policy."""
    if too_large(review.new):
        cause = f"its template has more than {MAX_JUDGED_VALUES:,} values to judge"
    else:
        try:
            return within(deadline - time.perf_counter(), lambda: _judged_large(review, state))
        except OutOfTime:
            cause = "its template has too many values to judge in time"
    harmless = _is_being_deleted(review) or judged_part(review.new) == judged_part(review.old)
    return _unjudged(review, f"{cause}; use fewer terms, tolerations or ports", deny=not harmless)


def _judged_large(review: Review, state: ReviewState) -> Decision:
    if not too_large(review.old):
        return _judged(review, state)
    decision = _judged(review._replace(old=None), state)
    return with_warning(decision, review, "judged as new, since its old version is too large")


def _must_pass(review: Review, cluster: Cluster) -> bool:
    """The changes that `whenUnchecked: deny` never stops, read without any model."""
    if _is_being_deleted(review) or (cluster.fleet is not None and not len(cluster.fleet)):
        return True
    new, old = (field_at(raw, "spec", "template", "spec") for raw in (review.new, review.old))
    return old is not None and all(
        field_at(new, *path) == field_at(old, *path) for path in PLACEMENT_PATHS
    )


def _is_being_deleted(review: Review) -> bool:
    return bool(field_at(review.new, "metadata", "deletionTimestamp"))


def _unjudged(review: Review, cause: str, *, deny: bool) -> Decision:
    cause = shortened(printable(cause), 500)
    if deny:
        denial = f"{printable(str(review))} could not be checked: {cause}"
        return Decision("deny", denial, unchecked=True, note=cause)
    return with_warning(Decision("warn", note=cause), review, f"not checked: {cause}")
