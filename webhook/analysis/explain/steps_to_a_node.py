"""What it would take for a DaemonSet to get a pod on a node that it skips."""

from collections.abc import Iterator

from webhook.checks.sdk import edits
from webhook.kube.labels import Requirement
from webhook.kube.node import Node
from webhook.kube.well_known import PLATFORM_LABELS
from webhook.placement.causes import Cause
from webhook.placement.controller import Placement, place
from webhook.placement.deadlocks import deadlocks
from webhook.placement.scheduler.predict import forecast
from webhook.placement.selection import NODE_AFFINITY, NODE_NAME, NODE_SELECTOR


def steps_to_reach(placement: Placement, node: Node) -> Iterator[str]:
    """All of them are needed. No policy has judged them: the node may be skipped on purpose."""
    bit, pod = placement.fleet.named(node.name), placement.daemon_set.pod
    if placement.conventions.virtual.select(placement.fleet) & bit:
        yield "nothing would help: a virtual node takes no daemon pods"
        return
    yield from (_selecting(cause) for cause in placement.selection_skips if cause.nodes & bit)

    in_the_way = [part for tainted in placement.untolerated for part in tainted.on(bit)]
    awaiting_it = {cause.subject for cause in deadlocks(placement)}
    passing = [
        tainted.taint
        for tainted in in_the_way
        if tainted.temporary and tainted.taint not in awaiting_it
    ]
    lasting = [tainted.taint for tainted in in_the_way if tainted.taint not in passing]
    tolerant = next(edits.tolerating(pod, lasting))
    for toleration in tolerant.tolerations:
        if toleration not in pod.tolerations:
            yield f"add the toleration {toleration}"
    yield from (f"wait until the temporary taint {taint.key} is gone" for taint in passing)

    anywhere = edits.with_terms(tolerant, ()).model_copy(
        update={"node_selector": {}, "node_name": ""}
    )
    daemon_set = placement.daemon_set.model_copy(update={"pod": anywhere})
    then = place(daemon_set, placement.fleet, placement.cluster, placement.conventions)
    for cause in forecast(then).causes:
        if cause.nodes & bit:
            yield f"even then its pod would be blocked: {cause.message_for(node)}"


def _selecting(cause: Cause) -> str:
    field = "nodeSelector" if cause.code == NODE_SELECTOR else "node affinity"
    if isinstance(wanted := cause.subject, Requirement) and cause.code in (
        NODE_SELECTOR,
        NODE_AFFINITY,
    ):
        if wanted.key in PLATFORM_LABELS:
            return f"take {wanted.key} out of the {field}, if the image is built for this node"
        if wanted.operator == "In" and len(wanted.values) == 1:
            label = f"{wanted.key}={wanted.values[0]}"
            return f"label the node {label}, or take that out of the {field}"
        return f"label the node so that {wanted} holds, or take that out of the {field}"
    if cause.code == NODE_NAME:
        return "remove nodeName"
    if cause.code == NODE_AFFINITY:
        return "add a node affinity term that this node matches"
    return "widen the node selector of its namespace"
