from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from pydantic import Field

from webhook.checks.sdk import (
    POD_SPEC,
    Check,
    Context,
    Finding,
    JudgedPlacement,
    NoFixError,
    edits,
    no_fix,
)
from webhook.checks.shared.details import blocked_details
from webhook.checks.shared.lower_bounds import unless_foreign_scheduler
from webhook.checks.shared.remedies import matched_selectors
from webhook.common.text import counted
from webhook.kube.kinds import DEVICE_CLASS
from webhook.kube.labels import Requirement
from webhook.kube.pod import PodSpec
from webhook.kube.taints import Taint
from webhook.kube.well_known import OS_LABEL
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import Cause, nodes_of
from webhook.placement.forecast import Blockage, Contest
from webhook.placement.membership import leaving_nodes
from webhook.placement.notes import Note
from webhook.placement.scheduler import codes
from webhook.placement.scheduler.caveats import INVALID_DEFAULT_SELECTOR

# The field that names each of `codes.MAY_FOLLOW`.
_FIELDS = {
    codes.MISSING_RUNTIME_CLASS: "runtimeClassName",
    codes.MISSING_PRIORITY_CLASS: "priorityClassName",
    codes.MISSING_SERVICE_ACCOUNT: "serviceAccountName",
}
# No edit of ours cures these, and each has a usual remedy.
_ADVICE = {
    codes.MISSING_SERVICE_ACCOUNT: "create the ServiceAccount, or name one that exists",
    codes.POD_SECURITY: "change those fields or, if the agent needs them, use a namespace "
    "labelled pod-security.kubernetes.io/enforce=privileged",
    codes.RESOURCE_QUOTA: "change the containers' resources, or the namespace's ResourceQuotas",
}
_BY_SECURITY = (codes.POD_SECURITY, codes.MISSING_SERVICE_ACCOUNT)


class BlockedNodes(Check):
    """The pods that the controller creates must be able to run.

    A node is blocked when its pod stays Pending, is refused by the kubelet, or is never admitted:
    its requests are too large, its host port is taken, a class that it names is missing, and so
    on. One such pod stalls a rolling update. The webhook reads no pods; the command line, given
    pods, also judges free room, preemption, pod affinity and spread. On admission a missing
    RuntimeClass, PriorityClass or ServiceAccount only warns, since a chart may be about to create
    it.

    Some causes only warn, each under its own code, unless `denyOn` lists them: a mutating webhook
    or an exemption that no object shows may undo them. They are `pod-security`, `resource-quota`,
    `missing-service-account`, `missing-feature`, `pod-resources`, and `no-room` and `pod-limit`
    where they follow from the other DaemonSets alone.

    Example:
        rule: {}
        nodes:
          web-1: {labels: {kubernetes.io/os: linux}}
          win-1: {labels: {kubernetes.io/os: windows}}
        fires:
          os: {name: linux}
        passes:
          os: {name: linux}
          nodeSelector: {kubernetes.io/os: linux}
    """

    max: int = Field(0, ge=0, strict=True, description="How many nodes may be blocked.")
    deny_on: tuple[codes.OptIn, ...] = Field(
        (), description="The causes that count like any other, though by default they only warn."
    )

    def findings(self, context: Context) -> Iterator[Finding]:
        covered = context.nodes.reached
        if not covered:
            return
        causes, contests, caveats = context.nodes.forecast
        if context.on_admission:
            yield from (
                _missing(context, cause) for cause in causes if cause.code in codes.MAY_FOLLOW
            )
            causes = [cause for cause in causes if cause.code not in codes.MAY_FOLLOW]

        counted_in = partial(self._counts, context)
        firm = Blockage(covered, [*filter(counted_in, causes)], [*filter(counted_in, contests)])
        if firm.count > self.max:
            yield self._finding(context, "blocked", firm)
        else:
            yield from unless_foreign_scheduler(context)
        if len(firm.causes) < len(causes) or len(firm.contests) < len(contests):
            yield from self._warnings(context, Blockage(covered, causes, contests), firm)
        yield from _unchecked(context, caveats)

    def caveats(self, context: Context) -> Iterable[Note]:
        if context.why_no_nodes or not context.nodes.reached:
            return ()
        return context.nodes.forecast.caveats

    def _counts(self, context: Context, cause: Cause | Contest) -> bool:
        if not cause.opt_in:
            return True
        if cause.code not in self.deny_on or (isinstance(cause, Cause) and cause.unconfirmed):
            return False
        # If a snapshot lacks these fields of the old version, the update may be no worse.
        return not (context.old and context.old.daemon_set.abridged and cause.code in _BY_SECURITY)

    def _warnings(self, context: Context, whole: Blockage, firm: Blockage) -> Iterator[Finding]:
        """Each opt-in cause gets its own code: as `blocked`, it would excuse a later denial."""
        if whole.count <= self.max:
            return
        causes = [each for each in whole.causes if not self._counts(context, each)]
        contests = [each for each in whole.contests if not self._counts(context, each)]
        covered = context.nodes.reached
        for code in dict.fromkeys([each.code for each in causes] + [c.code for c in contests]):
            told = nodes_of(each for each in firm.causes if each.code == code)
            part = Blockage(
                without(covered, told) if firm.count > self.max else covered,
                [each for each in causes if each.code == code],
                [each for each in contests if each.code == code],
            )
            if part.count:
                finding = self._finding(context, code, part)
                finding.advisory = True
                if part.blocked == covered:
                    # It holds wherever the pods go, so a fix that wins nodes makes it no worse.
                    finding.items = frozenset([code])
                yield finding

    def _finding(self, context: Context, code: str, blockage: Blockage) -> Finding:
        total = counted(context.nodes.reached.bit_count(), "node")
        allowed = f", over the {self.max} allowed" if 0 < self.max < blockage.count else ""
        # A quota's losers have no names, so only their number shows that it got worse.
        by_number = code == "blocked" and codes.RESOURCE_QUOTA in self.deny_on
        return Finding(
            code,
            f"{context.daemon_set} would be blocked on {blockage.count} of its {total}{allowed}",
            nodes=blockage.concerned,
            amount=blockage.count if by_number else 0,
            reports_blocked=True,
            details=partial(blocked_details, blockage),
            remedies=partial(_remedies, context, blockage),
            unwanted=_never_meant,
            wanted=_behind_taints,
        )


def _missing(context: Context, cause: Cause) -> Finding:
    return Finding(
        cause.code,
        f"{context.daemon_set} gets no pods for now: {cause.message}",
        nodes=context.nodes.reached,
        items=frozenset([cause.code]) if cause.opt_in else frozenset(),
        remedies=no_fix(_ADVICE.get(cause.code, "create the class, or name one that exists")),
        path=(*POD_SPEC, _FIELDS[cause.code]),
        advisory=True,
    )


def _unchecked(context: Context, caveats: Sequence[Note]) -> Iterator[Finding]:
    for caveat in caveats:
        if caveat.code == codes.POD_SECURITY:
            continue  # A rule that did without Namespaces before must not become unchecked.
        headline = f"{context.daemon_set} was checked only in part; {caveat.message}"
        missing = caveat.missing
        if missing and missing.error and not missing.kind.optional:
            yield Finding(f"unreadable-{missing.kind.plural}", headline, unchecked=True)
        elif missing and missing.kind is DEVICE_CLASS:
            # The kind is optional, so its lack must not deny, even under `whenUnchecked: deny`.
            yield Finding("unreadable-deviceclasses", headline, advisory=True)
        elif caveat.code == INVALID_DEFAULT_SELECTOR:
            yield Finding(caveat.code, headline, unchecked=True)


def _never_meant(placed: JudgedPlacement) -> NodeSet:
    """The nodes of another OS, and those outside the namespace's selector."""
    return nodes_of(
        cause
        for cause in placed.forecast.causes
        if cause.code == codes.OS_MISMATCH or isinstance(cause.subject, Requirement)
    )


def _behind_taints(placed: JudgedPlacement) -> NodeSet:
    return nodes_of(cause for cause in placed.forecast.causes if isinstance(cause.subject, Taint))


def _remedies(context: Context, blockage: Blockage) -> Iterator[PodSpec]:
    """Keeps the pods off nodes that were never meant. Too little room has no such cure."""
    pod = original = context.daemon_set.pod
    blocked, causes = blockage.blocked, blockage.causes
    taints = []
    for cause in causes:
        if not cause.nodes & blocked:
            continue
        if isinstance(cause.subject, Taint):
            if not cause.nodes & leaving_nodes(context.nodes.fleet):
                taints.append(cause.subject)
        elif isinstance(cause.subject, Requirement):
            pod = edits.selecting(pod, cause.subject.key, cause.subject.values[0])
        elif cause.code == codes.OS_MISMATCH:
            system = pod.os_name or context.daemon_set.pod_labels[OS_LABEL]
            pod = edits.selecting(pod, OS_LABEL, system)
        elif cause.code == codes.VIRTUAL_NODE:
            virtual = context.settings.conventions.virtual.selectors
            pod = edits.avoiding(pod, matched_selectors(virtual, [(context.nodes, blocked)]))
    if taints:
        yield from edits.tolerating(pod, taints)
    elif pod is not original:
        yield pod
    if causes and all(each.unconfirmed for each in causes):
        raise NoFixError("give the namespace a ResourceQuota whose scopeSelector names that class")
    found = [each.code for each in causes] + [each.code for each in blockage.contests]
    advice = (_ADVICE[code] for code in found if code in _ADVICE)
    raise NoFixError(next(advice, "no toleration or selector would unblock the pods"))
