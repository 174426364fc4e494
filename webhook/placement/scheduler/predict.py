"""Will the pods that the controller creates really run?"""

from collections.abc import Iterator

from webhook.common.text import counted, some_of
from webhook.kube.host_ports import host_ports
from webhook.kube.kinds import POD
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import Cause, nodes_of
from webhook.placement.controller import Placement
from webhook.placement.fleet import Fleet
from webhook.placement.forecast import Contest, Forecast
from webhook.placement.notes import Note
from webhook.placement.scheduler import codes
from webhook.placement.scheduler.admission import admit
from webhook.placement.scheduler.caveats import PREEMPTION, not_evaluated, not_modelled
from webhook.placement.scheduler.daemon_fit import daemon_fit
from webhook.placement.scheduler.declared_features import missing_features
from webhook.placement.scheduler.devices import device_caveats
from webhook.placement.scheduler.host_port_conflicts import host_port_conflicts
from webhook.placement.scheduler.incoming_pod import IncomingPod
from webhook.placement.scheduler.kubelet import kubelet_causes
from webhook.placement.scheduler.pod_level import pod_level_causes, pod_level_caveats
from webhook.placement.scheduler.pod_security import pod_security, pod_security_caveats
from webhook.placement.scheduler.priority import Priority
from webhook.placement.scheduler.quota import may_meet_a_quota, resource_quotas
from webhook.placement.scheduler.scheduling import schedule
from webhook.placement.scheduler.service_account import missing_service_account
from webhook.placement.scheduler.spread import hard_constraints


def forecast(placement: Placement) -> Forecast:
    return with_unknowns(blocking(placement), placement)


def blocking(placement: Placement) -> Forecast:
    """All that a verdict needs. Without pods, as in the webhook, it costs the same on any fleet."""
    admitted, pod = admit(placement), placement.daemon_set.pod
    causes = [*admitted.causes, *kubelet_causes(placement, admitted.priority)]
    contests: list[Contest] = []
    caveats: list[Note] = []
    if ports := host_ports(pod):
        held, caveats = host_port_conflicts(placement, ports, admitted.priority)
        causes += held
    if pod.affinity or pod.topology_spread_constraints:
        causes += _missing_topology_labels(placement)
    if pod.resources:
        causes += pod_level_causes(placement)
    lacking, undeclared = missing_features(placement)
    causes += lacking
    caveats += undeclared
    crowded, evictions = daemon_fit(placement, admitted)
    if placement.cluster.knows(POD):
        candidates = without(placement.desired, nodes_of(causes))
        pending, contests, preempting = schedule(IncomingPod(placement, admitted), candidates)
        # What the pods show counts for more than what the templates do.
        full = nodes_of(
            cause for cause in pending if cause.code in (codes.NO_ROOM, codes.POD_LIMIT)
        )
        causes += pending
        causes += (
            cause._replace(nodes=rest) for cause in crowded if (rest := without(cause.nodes, full))
        )
        if preempting:
            caveats.append(_preemption(preempting, placement.fleet, admitted.priority))
    else:
        causes += crowded
        caveats += evictions
    for found in _refusals(placement):
        if isinstance(found, Cause):
            causes.append(found)
        else:
            caveats.append(found)
    if placement.covered and may_meet_a_quota(placement):
        for by_quota in resource_quotas(placement, nodes_of(causes)):
            if isinstance(by_quota, Cause):
                causes.append(by_quota)
            else:
                contests.append(by_quota)
    return Forecast(causes, contests, caveats)


def blocking_in_pools(placement: Placement) -> Forecast:
    """A pool's possible nodes have no size and no number, so neither room nor quotas are judged."""
    refusals = (found for found in _refusals(placement) if isinstance(found, Cause))
    return Forecast([*admit(placement).causes, *refusals], (), ())


def with_unknowns(predicted: Forecast, placement: Placement) -> Forecast:
    """With a caveat for each thing that could not be taken into account."""
    admitted = admit(placement)
    caveats = [*not_evaluated(placement, admitted), *not_modelled(placement)]
    caveats += device_caveats(admitted.requests, placement)
    if placement.daemon_set.pod.resources:
        caveats += pod_level_caveats(placement)
    caveats += predicted.caveats
    if placement.covered:
        caveats += pod_security_caveats(placement)
    return predicted._replace(caveats=caveats)


def _refusals(placement: Placement) -> Iterator[Cause | Note]:
    """Not in `admit`, whose causes also free the ports and room of other DaemonSets.

    A hidden exemption may undo these, and then their pods hold both.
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


def _preemption(nodes: NodeSet, fleet: Fleet, priority: Priority) -> Note:
    count = nodes.bit_count()
    where = f"{counted(count, 'node')} ({some_of(fleet.names(nodes, 3), count)})"
    if priority.known:
        return Note(PREEMPTION, f"it preempts pods of lower priority on {where}")
    condition = f"only if PriorityClass {priority.class_name} lets it preempt pods there"
    return Note(PREEMPTION, f"it would run on {where} {condition}")
