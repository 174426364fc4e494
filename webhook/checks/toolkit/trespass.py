"""What `only-nodes` and `forbidden-nodes` share: covering nodes that should be left alone."""

from collections.abc import Iterator
from functools import partial

from webhook.checks.toolkit import edits
from webhook.checks.toolkit.case import Case
from webhook.checks.toolkit.details import pool_names
from webhook.checks.toolkit.finding import Detail, Finding
from webhook.checks.toolkit.remedies import confined, matched_selectors, targets_of
from webhook.kube.pod import PodSpec
from webhook.kube.text import counted
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.queries import NodeQuery


def trespass(case: Case, set_name: str, *, inside: bool) -> Iterator[Finding]:
    """A finding if any covered node or pool is inside the set, or outside it."""
    found = [
        reach.covered & reach.in_set(set_name)
        if inside
        else without(reach.covered, reach.in_set(set_name))
        for reach in (case.nodes, case.pools)
        if reach
    ]
    nodes, pools = found[0], found[1] if case.pools else 0
    if not (nodes or pools):
        return
    places = [counted(nodes.bit_count(), "node")] if nodes else []
    if case.pools and pools:
        places.append(pool_names(case.pools, pools))
    where = f"in the forbidden set {set_name}" if inside else f"outside the set {set_name}"
    query = case.vocabulary.node_sets[set_name]
    yield Finding(
        "trespass",
        f"{case.daemon_set} would run on {' and '.join(places)} {where}",
        nodes=nodes,
        pools=pools,
        details=partial(_details, case, nodes, inside),
        remedies=partial(_keeping_out if inside else _keeping_in, case, query, nodes, pools),
    )


def _details(case: Case, nodes: NodeSet, inside: bool) -> Iterator[Detail]:
    if not nodes:
        return
    pod = case.daemon_set.pod
    yield Detail(f"{nodes.bit_count()} covered", nodes)
    if inside or pod.node_selector or pod.required_terms:
        return
    if pod.node_affinity:
        yield Detail("preferred affinity means nothing to a DaemonSet: only required terms select")
    elif pod.tolerations:
        yield Detail("a toleration lets pods onto tainted nodes; it does not keep them to those")


def _keeping_in(case: Case, query: NodeQuery, nodes: NodeSet, pools: NodeSet) -> Iterator[PodSpec]:
    yield confined(case, case.daemon_set.pod, query, targets_of(case, nodes, pools))


def _keeping_out(case: Case, query: NodeQuery, nodes: NodeSet, pools: NodeSet) -> Iterator[PodSpec]:
    pod = case.daemon_set.pod
    if all(query.selectors):
        targets = targets_of(case, nodes, pools)
        yield edits.avoiding(pod, matched_selectors(query.selectors, targets))
    elif query.excluded:
        everything = [(reach, reach.covered) for reach in case.reaches]
        allowed = [selector for excluded in query.excluded for selector in excluded.selectors]
        yield edits.requiring(pod, matched_selectors(allowed, everything) or allowed)
