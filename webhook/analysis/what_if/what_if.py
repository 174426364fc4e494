"""Turns the options of `what-if` into the nodes and pools as they would be."""

from collections.abc import Sequence
from datetime import datetime
from itertools import count
from typing import NamedTuple

from webhook.analysis.pools.changes import edited, without_pool
from webhook.analysis.requirements import require_daemon_sets, require_fleet, require_node
from webhook.analysis.what_if.effects import effects_of
from webhook.checks.sdk import ClusterSettings
from webhook.common.errors import InputError, did_you_mean
from webhook.common.text import counted, some_of
from webhook.inputs.node_edits import NodeEdit
from webhook.inputs.pools import Proposal
from webhook.kube import kinds
from webhook.kube.labels import parse_selector
from webhook.kube.node import Node
from webhook.kube.well_known import HOSTNAME_LABEL, OS_LABEL
from webhook.placement.cluster import Cluster
from webhook.placement.fleet import Fleet
from webhook.placement.notes import Note
from webhook.policy.policy import Policy
from webhook.results.needs import Needs
from webhook.results.placement import WhatIf


class Target(NamedTuple):
    """The nodes to change. With neither names nor a selector, it is one new node."""

    names: Sequence[str]
    selector: str | None
    like: str | None
    pool: str | None


def what_if(
    cluster: Cluster,
    policy: Policy | None,
    target: Target,
    edit: NodeEdit,
    now: datetime,
    needs: Needs,
) -> WhatIf:
    settings = policy.settings if policy else ClusterSettings.built_in()
    if target.pool is not None and target.pool not in settings.pools.pools:
        return _of_discovered_pool(cluster, policy, target.pool, edit, now, needs)
    fleet, notes = require_fleet(cluster), []
    require_daemon_sets(cluster)
    if target.names or target.selector is not None:
        nodes = _existing_nodes(fleet, target)
        subject = f"{counted(len(nodes), 'node')} ({some_of([node.name for node in nodes])})"
    else:
        subject, node = _new_node(fleet, settings.pools, target)
        nodes = [node]
        if OS_LABEL not in edit.applied_to(node).labels:
            message = f"every real node has the label {OS_LABEL}; add it, or use --like"
            notes.append(Note("unlabelled-node", message))
    notes += (Note("nothing-to-remove", message) for message in edit.idle_removals(nodes))
    nodes = [edit.applied_to(node) for node in nodes]
    title = f"{subject} with {edit}" if str(edit) else subject
    result = effects_of(cluster, policy, now, needs, title=title, nodes=nodes)
    return result._replace(notes=[*result.notes, *notes])


def what_if_proposed(
    cluster: Cluster, policy: Policy | None, proposal: Proposal, now: datetime, needs: Needs
) -> WhatIf:
    """Each node or pool is new, or takes the place of the one with its name."""
    nodes = {node.name: node for node in proposal.nodes}
    pools = {pool.name: pool for pool in proposal.pools}
    subjects = [
        f"{counted(len(names), noun)} ({some_of(sorted(names))})"
        for noun, names in (("node", nodes), ("pool", pools))
        if names
    ]
    if nodes:
        require_fleet(cluster)
    title = " and ".join(subjects)
    if replaced := {pool.name: pool for pool in proposal.replaced}:
        cluster = cluster.with_objects(kinds.NODE_POOL, {**cluster.of(kinds.NODE_POOL), **replaced})
    result = effects_of(
        cluster, policy, now, needs, title=title, nodes=[*nodes.values()], pools=[*pools.values()]
    )
    notes = [
        Note("replaced", f"the pool {name} was judged as given, not as the policy has it")
        for name in pools
        if policy and name in policy.settings.pools.pools
    ]
    if deleted := sorted(replaced.keys() - pools.keys()):
        message = f"not evaluated: the deletion of the pool {some_of(deleted)}; `check` judges it"
        notes.append(Note("not-evaluated", message))
    notes += (
        Note("unlabelled-node", f"every real node has the label {OS_LABEL}; add it to {name}")
        for name, node in nodes.items()
        if OS_LABEL not in node.labels
    )
    return result._replace(notes=[*result.notes, *notes])


def _of_discovered_pool(
    cluster: Cluster, policy: Policy | None, name: str, edit: NodeEdit, now: datetime, needs: Needs
) -> WhatIf:
    """As it would be after the edit or, with none, as if it were new."""
    if (pool := cluster.of(kinds.NODE_POOL).get(name)) is None:
        known = [*cluster.of(kinds.NODE_POOL), *(policy.settings.pools.pools if policy else ())]
        hint = did_you_mean(name, known) if known else "; none was read, or given in a --policy"
        missing = cluster.why_missing(kinds.NODE_POOL)
        reason = missing and missing.error
        raise InputError(f"there is no pool called {name}{f': {reason}' if reason else hint}")
    title = f"the pool {name}"
    if str(edit):
        title, pool = f"{title} with {edit}", edited(pool, edit)
    else:
        cluster = without_pool(cluster, name)
    return effects_of(cluster, policy, now, needs, title=title, pools=[pool])


def _existing_nodes(fleet: Fleet, target: Target) -> list[Node]:
    if target.selector is None:
        return [require_node(fleet, name) for name in sorted(set(target.names))]
    try:
        nodes = fleet.matching(parse_selector(target.selector))
    except ValueError as error:
        raise InputError(str(error)) from None
    if not nodes:
        raise InputError(f"no node matches {target.selector}")
    return list(fleet.members(nodes))


def _new_node(fleet: Fleet, pools: Fleet, target: Target) -> tuple[str, Node]:
    """The words for it, and the node under a free name."""
    subject, model = "a new node", Node(name="")
    if target.like is not None:
        subject, model = f"a new node like {target.like}", require_node(fleet, target.like)
    elif (pool := target.pool) is not None:
        subject, model = f"a new node of the pool {pool}", require_node(pools, pool, "pool")
    names = (f"new-node-{number}" if number else "new-node" for number in count())
    name = next(name for name in names if not fleet.is_name(name))
    labels = model.labels | {HOSTNAME_LABEL: name}
    return subject, model.model_copy(update={"name": name, "labels": labels})
