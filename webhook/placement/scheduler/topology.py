"""Nodes that lack a label which the pod's affinity or spread needs, whatever pods there are."""

from collections.abc import Iterator

from webhook.placement.bitsets import without
from webhook.placement.causes import Cause
from webhook.placement.controller import Placement
from webhook.placement.scheduler import codes
from webhook.placement.scheduler.spread import hard_constraints


def unlabelled_causes(placement: Placement) -> Iterator[Cause]:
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
