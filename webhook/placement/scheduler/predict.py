"""Will the pods that the controller creates really run?"""

from webhook.common.text import counted, some_of
from webhook.kube.host_ports import host_ports
from webhook.kube.kinds import POD
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import nodes_of
from webhook.placement.controller import Placement
from webhook.placement.fleet import Fleet
from webhook.placement.forecast import Caveat, Forecast
from webhook.placement.scheduler.admission import admit
from webhook.placement.scheduler.caveats import PREEMPTION, not_evaluated, not_modelled
from webhook.placement.scheduler.host_port_conflicts import rivalries
from webhook.placement.scheduler.incoming_pod import IncomingPod
from webhook.placement.scheduler.kubelet import kubelet_causes
from webhook.placement.scheduler.priority import Priority
from webhook.placement.scheduler.scheduling import schedule
from webhook.placement.scheduler.topology import unlabelled_causes


def forecast(placement: Placement) -> Forecast:
    """Without pods, as in the webhook, the cost does not grow with the fleet."""
    admitted = admit(placement)
    causes = [*admitted.causes, *kubelet_causes(placement, admitted.priority)]
    caveats = [*not_evaluated(placement, admitted), *not_modelled(placement)]
    if ports := host_ports(placement.daemon_set.pod):
        held, taken = rivalries(placement, ports, admitted.priority)
        causes += held
        caveats += taken
    causes += unlabelled_causes(placement)
    if POD not in placement.cluster.listed:
        return Forecast(causes, (), caveats)

    candidates = without(placement.desired, nodes_of(causes))
    crowding, contests, preempting = schedule(IncomingPod(placement, admitted), candidates)
    if preempting:
        caveats.append(_preemption(preempting, placement.fleet, admitted.priority))
    return Forecast(causes + crowding, contests, caveats)


def _preemption(nodes: NodeSet, fleet: Fleet, priority: Priority) -> Caveat:
    count = nodes.bit_count()
    where = f"{counted(count, 'node')} ({some_of(fleet.names(nodes, 3), count)})"
    if priority.known:
        return Caveat(PREEMPTION, f"it preempts pods of lower priority on {where}")
    condition = f"only if PriorityClass {priority.class_name} lets it preempt pods there"
    return Caveat(PREEMPTION, f"it runs on {where} {condition}")
