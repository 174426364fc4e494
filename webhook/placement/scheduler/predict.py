"""Will the pods that the controller creates really run?"""

from collections.abc import Iterator

from webhook.common.text import counted, some_of
from webhook.kube.kinds import POD
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import Cause, nodes_of
from webhook.placement.controller import Placement
from webhook.placement.forecast import Contest, Forecast, Predicted, blocked_by
from webhook.placement.notes import Note
from webhook.placement.scheduler import codes
from webhook.placement.scheduler.admission import Admitted, admit, missing_service_account, refusal
from webhook.placement.scheduler.caveats import PREEMPTION, not_evaluated, not_modelled
from webhook.placement.scheduler.devices import device_caveats
from webhook.placement.scheduler.filters import IncomingPod
from webhook.placement.scheduler.kubelet import kubelet_causes, missing_features
from webhook.placement.scheduler.other_daemon_sets import daemon_fit, host_port_conflicts
from webhook.placement.scheduler.pod_security import pod_security, pod_security_caveats
from webhook.placement.scheduler.quota import resource_quotas
from webhook.placement.scheduler.resources import pod_level_caveats, pod_level_refusal
from webhook.placement.scheduler.scheduling import schedule
from webhook.placement.scheduler.spread import hard_constraints


def forecast(placement: Placement) -> Forecast:
    return with_unknowns(blocking(placement), placement)


def blocking(placement: Placement) -> Forecast:
    """All that a verdict needs. Without pods, as in the webhook, it costs the same on any fleet."""
    admitted, pod = admit(placement), placement.daemon_set.pod
    found: list[Predicted] = [
        *admitted.causes,
        *kubelet_causes(placement, admitted.priority),
        *host_port_conflicts(placement, admitted.priority),
    ]
    if pod.affinity or pod.topology_spread_constraints:
        found += _missing_topology_labels(placement)
    if pod.resources and placement.covered and (why := pod_level_refusal(placement)):
        found.append(refusal(codes.POD_RESOURCES, why, placement))
    found += missing_features(placement)
    if placement.cluster.knows(POD):
        found += _among_pods(placement, admitted, without(placement.desired, blocked_by(found)))
    else:
        found += daemon_fit(placement, admitted)
    found += _refusals(placement)
    if placement.covered:
        found += list(resource_quotas(placement, found))
    return Forecast(
        [cause for cause in found if isinstance(cause, Cause)],
        [contest for contest in found if isinstance(contest, Contest)],
        [note for note in found if isinstance(note, Note)],
    )


def blocking_in_pools(placement: Placement) -> Forecast:
    """A pool's possible nodes have no size and no number, so neither room nor quotas are judged."""
    refusals = (found for found in _refusals(placement) if isinstance(found, Cause))
    return Forecast([*admit(placement).causes, *refusals], (), ())


def with_unknowns(predicted: Forecast, placement: Placement) -> Forecast:
    """With a caveat for each thing that could not be taken into account."""
    admitted = admit(placement)
    caveats = [*not_evaluated(placement, admitted), *not_modelled(placement)]
    caveats += device_caveats(admitted.requests, placement)
    caveats += pod_level_caveats(placement)
    caveats += predicted.caveats
    if placement.covered:
        caveats += pod_security_caveats(placement)
    return predicted._replace(caveats=caveats)


def _refusals(placement: Placement) -> Iterator[Cause | Note]:
    """Kept out of `admit`, because a DaemonSet with a cause from there holds no port or room.

    An exemption that we cannot see may lift these refusals, and then its pods hold both.
    """
    if placement.covered:
        yield from missing_service_account(placement)
        yield from pod_security(placement)


def _missing_topology_labels(placement: Placement) -> Iterator[Cause]:
    """Nodes that lack a label which the pod's affinity or spread needs, whatever pods there are."""
    pod = placement.daemon_set.pod
    if pod.node_name:
        return
    for code, rule, terms in (
        (codes.POD_AFFINITY, "pod affinity", pod.required_pod_affinity),
        (codes.TOPOLOGY_SPREAD, "topology spread", hard_constraints(pod)),
    ):
        for key in dict.fromkeys(term.topology_key for term in terms):
            if nodes := without(placement.covered, placement.fleet.with_key(key)):
                yield Cause(code, f"{rule} needs the label {key}, which the node lacks", nodes)


def _among_pods(
    placement: Placement, admitted: Admitted, candidates: NodeSet
) -> Iterator[Predicted]:
    pending, contests, preempting = schedule(IncomingPod(placement, admitted), candidates)
    yield from pending
    yield from contests
    # What the pods show counts for more than what the templates do.
    full = nodes_of(cause for cause in pending if cause.code in (codes.NO_ROOM, codes.POD_LIMIT))
    for crowded in daemon_fit(placement, admitted):
        if isinstance(crowded, Cause) and (rest := without(crowded.nodes, full)):
            yield crowded.among(rest)
    if count := preempting.bit_count():
        priority = admitted.priority
        where = f"{counted(count, 'node')} ({some_of(placement.fleet.names(preempting, 3), count)})"
        if priority.known:
            yield Note(PREEMPTION, f"it preempts pods of lower priority on {where}")
        else:
            condition = f"only if PriorityClass {priority.class_name} lets it preempt pods there"
            yield Note(PREEMPTION, f"it would run on {where} {condition}")
