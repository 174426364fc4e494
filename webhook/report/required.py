"""The sets of nodes that rules require, as the terminal and the page tell of them."""

from webhook.common.text import between, counted_in_set, some_of
from webhook.placement.fleet import Fleet
from webhook.report.findings import safe_line
from webhook.report.node_names import with_nodes
from webhook.results.required import RequiredSet


def statement(required: RequiredSet) -> str:
    """For a rule about running pods: where its DaemonSets are known to run."""
    readiness, nodes = required.readiness, _nodes(required)
    if readiness is None or readiness.source is None:
        is_absent = readiness and readiness.outcome == "unmet"
        sought = some_of(["/".join(key) for key in required.absent])
        lack = f"there is no {sought} to run" if is_absent else "nothing tells what runs"
        return safe_line(f"{lack} on the {nodes}")
    names = ["/".join(key) for key in required.daemon_sets]
    return safe_line(
        f"{some_of(names)} {'run' if names[1:] else 'runs'} on "
        f"{between(readiness.at_least, readiness.at_most)} of {nodes}, by the {readiness.source}"
    )


def size(required: RequiredSet, fleet: Fleet) -> str:
    return safe_line(f"counts {_nodes(required)}, of {len(fleet)} in the cluster")


def left_out(required: RequiredSet, fleet: Fleet) -> list[str]:
    return [
        with_nodes(
            safe_line(f"{cause.nodes.bit_count()} left out: {cause.message}"), fleet, cause.nodes
        )
        for cause in required.left_out
    ]


def _nodes(required: RequiredSet) -> str:
    return counted_in_set(required.counted.bit_count(), required.name)
