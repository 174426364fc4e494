"""Whether a rolling update gets past the nodes on which its new pod cannot become available."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from webhook.common.globs import Globs
from webhook.common.memo import memoized
from webhook.kube import well_known
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import Cause, first_causes, nodes_of
from webhook.placement.controller import Placement
from webhook.placement.daemon_pods import Bounds, daemon_pods
from webhook.placement.fleet import Fleet
from webhook.placement.forecast import Forecast
from webhook.placement.membership import down_nodes, leaving_nodes
from webhook.placement.scheduler import codes
from webhook.placement.scheduler.predict import forecast
from webhook.placement.scheduler.quota import full_quota
from webhook.placement.scheduler.surge import surge_conflicts

UNREACHABLE = "unreachable"
NOT_READY = "not-ready"

_STARTING = Globs([*well_known.JOINING_TAINTS, *well_known.STARTUP_TAINTS])

# `order`: the controller takes the nodes in a random order, and may reach the stuck ones last.
# `unknown`: some of the nodes may turn out not to be stuck.
Certainty = Literal["certain", "order", "unknown"]


class Stall(NamedTuple):
    certainty: Certainty
    # maxUnavailable or maxSurge, in nodes.
    budget: int
    # Why each node is stuck, or may be.
    causes: Sequence[Cause]
    # How many of those nodes are stuck at most.
    stuck: int
    # The budget is not used up, but the controller stops at a pod that it cannot create.
    by_refusal: bool = False
    # It stalls only if the new version fails too where so many old pods are unavailable.
    unavailable: int = 0


class _Rollout(NamedTuple):
    old: Placement
    new: Placement
    # The nodes that get a new pod, without those that are being removed.
    staying: NodeSet
    blocked: list[Cause]
    # Causes that may not hold, each with the most nodes for which it does.
    contested: list[tuple[Cause, int]]


class _OldPods(NamedTuple):
    # The nodes that should have an available old pod, and how many of them have none after all.
    nodes: NodeSet
    unready: int

    @property
    def any_available(self) -> bool:
        return self.nodes.bit_count() > self.unready


def stall_of(old: Placement, new: Placement, predicted: Forecast) -> Stall | None:
    """None if the rollout reaches every node whose old pod is available. `predicted` is of `new`.

    Nodes that are being removed hold nothing up for long, so they count for nothing.
    """
    staying = without(new.desired, leaving_nodes(new.fleet))
    causes = [cause.among(staying) for cause in _lasting(predicted)]
    blocked = [cause for cause in causes if not cause.unconfirmed]
    contested = [
        (contest.cause.among(staying), losers)
        for contest in predicted.contests
        if (losers := (contest.nodes & staying).bit_count() - contest.will_run) > 0
    ]
    contested += [(cause, cause.nodes.bit_count()) for cause in causes if cause.unconfirmed]
    rollout = _Rollout(old, new, staying, blocked, contested)
    stall = _with_surge(rollout) if new.daemon_set.surges else _without_surge(rollout)
    return stall or _by_refusal(rollout) or _behind_unavailable_pods(rollout)


def kept_by_surge(old: Placement, new: Placement) -> list[Cause]:
    """The nodes that keep their old pod under maxSurge, also where the rollout gets past them."""
    if not (new.daemon_set.surges and (causes := list(surge_conflicts(old, new)))):
        return []
    had = _old_pods(old, without(new.desired, leaving_nodes(new.fleet))).nodes
    return [cause.among(had) for cause in causes if cause.nodes & had]


def _lasting(predicted: Forecast) -> list[Cause]:
    # Such a pod is evicted again and again, but it does become available in between.
    return [cause for cause in predicted.causes if cause.code != codes.TIME_LIMITED_TOLERATION]


def _without_surge(rollout: _Rollout) -> Stall | None:
    """Every node that has no available pod counts against maxUnavailable."""
    old, new, staying, blocked, contested = rollout
    unreachable, not_ready = _down_for_long(new.fleet)
    if not (unreachable or not_ready or blocked or contested):
        return None
    # A pod on the host's network can become ready on such a node, and may even repair it.
    doubtful = not_ready & staying if new.daemon_set.pod.host_network else 0
    down = without((unreachable | not_ready) & staying, doubtful)
    stuck = down | nodes_of(blocked)
    # No kubelet will confirm the end of these pods.
    held = daemon_pods(old).occupying(without(unreachable, new.desired))
    least = stuck.bit_count() + held.at_least
    most = (stuck | doubtful).bit_count() + held.at_most + sum(n for _, n in contested)
    most = min(most, staying.bit_count() + held.at_most)
    budget = new.daemon_set.rollout_budget(staying.bit_count())
    if most < budget:
        return None

    pods = _old_pods(old, without(staying, down | doubtful))
    if not pods.any_available:
        return None
    # The other stuck nodes use the budget only once the controller has come to them.
    from_the_start = without(stuck, pods.nodes).bit_count() + held.at_least
    budget_now = new.daemon_set.rollout_budget(new.desired.bit_count())
    certainty: Certainty
    if from_the_start >= budget_now or least > budget_now:
        certainty = "certain"
    elif most == budget and not (without(pods.nodes, stuck) or contested):
        return None
    else:
        certainty = "order" if least >= budget_now else "unknown"
    if certainty != "unknown":
        doubtful, contested = 0, []
        held = held if held.at_least else Bounds()
    has_pod = "its" if held.certain else "if it has one, its"
    causes = [
        Cause(UNREACHABLE, "unreachable, so no new pod can start", unreachable & staying),
        Cause(UNREACHABLE, f"unreachable; {has_pod} old pod stays Terminating", held.nodes),
        Cause(NOT_READY, "the node is not ready", not_ready & (down | doubtful)),
        *blocked,
        *(cause for cause, _ in contested),
    ]
    count = most if certainty == "unknown" else least
    return Stall(certainty, budget, [cause for cause in causes if cause.nodes], count)


def _with_surge(rollout: _Rollout) -> Stall | None:
    """Only a node with an available old pod, and a new one that is not, counts against maxSurge."""
    old, new, staying, blocked, contested = rollout
    causes = [*blocked, *surge_conflicts(old, new)]
    if not (causes or contested):
        return None
    unreachable, not_ready = _down_for_long(new.fleet)
    pods = _old_pods(old, without(staying, unreachable | not_ready))
    stuck, had = nodes_of(causes) & pods.nodes, pods.nodes.bit_count()
    least = stuck.bit_count() - pods.unready
    most = min(stuck.bit_count() + sum(n for _, n in contested), had - pods.unready)
    budget = new.daemon_set.rollout_budget(staying.bit_count())
    if not pods.any_available or (most < budget and stuck != pods.nodes):
        return None
    budget_now = new.daemon_set.rollout_budget(new.desired.bit_count())
    certainty: Certainty
    if stuck == pods.nodes or least > budget_now:
        certainty = "certain"
    elif least == budget_now:
        certainty = "order"
    else:
        certainty = "unknown"
        causes += [cause for cause, _ in contested]
    named = [cause.among(pods.nodes) for cause in causes if cause.nodes & pods.nodes]
    return Stall(certainty, budget, named, most if certainty == "unknown" else least)


def _by_refusal(rollout: _Rollout) -> Stall | None:
    """The controller first creates the missing pods, and updates none while that fails."""
    old, new, staying, blocked, contested = rollout
    refusals = [cause for cause in blocked if cause.code in codes.REFUSALS]
    rationed = [cause for cause, _ in contested if cause.code == codes.RESOURCE_QUOTA]
    if not (causes := refusals or rationed or list(full_quota(new))):
        return None
    surely, perhaps = _a_pod_is_missing(old, staying)
    if not ((perhaps or rationed) and _old_pods(old, staying).any_available):
        return None
    # Pods that go in the meantime may leave room in a quota.
    certainty: Certainty = "certain" if surely and refusals else "unknown"
    budget = new.daemon_set.rollout_budget(staying.bit_count())
    return Stall(certainty, budget, causes, nodes_of(causes).bit_count(), by_refusal=True)


def _behind_unavailable_pods(rollout: _Rollout) -> Stall | None:
    """The controller replaces these pods first. Under maxSurge they use up none of the budget."""
    old, new, staying, blocked, contested = rollout
    pods, status = daemon_pods(old), old.daemon_set.status
    short = status.current_number_scheduled - status.number_ready if status else 0
    if new.daemon_set.surges or not (pods.shows_ready or short > 0):
        return None
    unreachable, not_ready = down_nodes(old.fleet)
    starting = old.fleet.with_taint_among(_STARTING)
    among = without(staying & old.desired, unreachable | not_ready | starting | nodes_of(blocked))
    if pods.shows_ready:
        nodes = without((pods.started | nodes_of(pods.troubles)) & among, pods.ready.nodes)
        count = nodes.bit_count() if pods.ready.nodes & among else 0
        broken = [
            (cause, cause.nodes.bit_count()) for cause in first_causes(pods.why_not_ready, nodes)
        ]
    else:
        expected = _old_pods(old, old.desired)
        count = min(short, expected.unready - without(expected.nodes, among).bit_count())
        broken = [(Cause(NOT_READY, "by the status, the pod is not Ready", 0), count)]
    stall = _without_surge(rollout._replace(contested=contested + broken)) if count > 0 else None
    return stall and stall._replace(unavailable=count)


def _a_pod_is_missing(old: Placement, among: NodeSet) -> tuple[bool, bool]:
    """Whether one of these nodes surely has no pod at all, and whether one may have none."""
    if daemon_pods(old).were_read:
        missing = daemon_pods(old).occupying(among).nodes != among
        return missing, missing
    gained, status = without(among, old.desired).bit_count(), old.daemon_set.status
    if status is None:
        return False, gained > 0
    short = status.current_number_scheduled < old.desired.bit_count()
    return gained > status.number_misscheduled, gained > 0 or short


@memoized
def _down_for_long(fleet: Fleet) -> tuple[NodeSet, NodeSet]:
    """As `down_nodes`, without those that are leaving or have only just joined."""
    unreachable, not_ready = down_nodes(fleet)
    not_ready = without(not_ready, fleet.with_taint_among(_STARTING))
    leaving = leaving_nodes(fleet)
    return without(unreachable, leaving), without(not_ready, leaving)


def _old_pods(old: Placement, among: NodeSet) -> _OldPods:
    """From the pods if they are known. Else from the old template, held against its status."""
    status = old.daemon_set.status
    pods = daemon_pods(old)
    if pods.were_read:
        expected = pods.started & old.desired
    else:
        never = nodes_of(cause for cause in _lasting(forecast(old)) if not cause.unconfirmed)
        expected = without(old.desired, never)
    unreachable, not_ready = _down_for_long(old.fleet)
    expected = without(expected, unreachable | not_ready)
    if status and status.number_ready > expected.bit_count() and not pods.were_read:
        # Pods that could not be created today may have started earlier.
        expected = without(old.desired, unreachable | not_ready)
    unready = max(expected.bit_count() - status.number_ready, 0) if status else 0
    return _OldPods(expected & among, unready)
