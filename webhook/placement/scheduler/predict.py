"""Will the pods that the controller creates really run?"""

from collections.abc import Iterator

from webhook.common.text import counted, some_of
from webhook.kube.host_ports import host_ports
from webhook.kube.kinds import POD
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import Cause, nodes_of
from webhook.placement.controller import Placement
from webhook.placement.fleet import Fleet
from webhook.placement.forecast import Forecast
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
from webhook.placement.scheduler.pod_security import pod_security
from webhook.placement.scheduler.priority import Priority
from webhook.placement.scheduler.refusals import missing_service_account, with_refusals
from webhook.placement.scheduler.scheduling import schedule
from webhook.placement.scheduler.spread import hard_constraints


def forecast(placement: Placement) -> Forecast:
    """Without pods, as in the webhook, the cost does not grow with the fleet."""
    admitted = admit(placement)
    causes = [*admitted.causes, *kubelet_causes(placement, admitted.priority)]
    caveats = [*not_evaluated(placement, admitted), *not_modelled(placement)]
    if ports := host_ports(placement.daemon_set.pod):
        held, preemptions = host_port_conflicts(placement, ports, admitted.priority)
        causes += held
        caveats += preemptions
    causes += _missing_topology_labels(placement)
    caveats += device_caveats(admitted.requests, placement)
    if placement.daemon_set.pod.resources:
        causes += pod_level_causes(placement)
        caveats += pod_level_caveats(placement)
    lacking, undeclared = missing_features(placement)
    causes += lacking
    caveats += undeclared
    crowded, evictions = daemon_fit(placement, admitted)
    if not placement.cluster.knows(POD):
        return with_refusals(Forecast(causes + crowded, (), caveats + evictions), placement)

    candidates = without(placement.desired, nodes_of(causes))
    pending, contests, preempting = schedule(IncomingPod(placement, admitted), candidates)
    # What the pods show counts for more than what the templates do.
    full = nodes_of(cause for cause in pending if cause.code in (codes.NO_ROOM, codes.POD_LIMIT))
    pending += [
        cause._replace(nodes=rest) for cause in crowded if (rest := without(cause.nodes, full))
    ]
    if preempting:
        caveats.append(_preemption(preempting, placement.fleet, admitted.priority))
    return with_refusals(Forecast(causes + pending, contests, caveats), placement)


def forecast_for_pools(placement: Placement) -> Forecast:
    """A pool's possible nodes have no size and no number, so neither room nor quotas are judged."""
    causes = list(admit(placement).causes)
    if placement.covered:
        found = (*missing_service_account(placement), *pod_security(placement))
        causes += (cause for cause in found if isinstance(cause, Cause))
    return Forecast(causes, (), ())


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
