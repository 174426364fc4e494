"""Words for a part of a pool, and for what is not known of it."""

from webhook.common.text import some_of
from webhook.kube.labels import Requirement, shown_value
from webhook.kube.node_pool import UNKNOWN
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import Cause
from webhook.placement.pools.fleet import PoolFleet
from webhook.placement.pools.labels import OTHER, PLATFORMS, Condition, Possible


def part_of(fleet: PoolFleet, pool: str, cause: Cause) -> str:
    """As in `its arm64 nodes`. Empty if the cause holds for the whole pool."""
    samples, members = fleet.pools[pool], fleet.of_pool[pool]
    labels, requirement = samples.labels, cause.subject
    if labels is None or not without(members, cause.nodes):
        return ""
    if isinstance(requirement, Requirement):
        if not fleet.satisfying(requirement) & members:
            return ""
        key = labels.stable(requirement.key)
        return _failing(key, labels.possible(key), requirement)
    if cause.subject:
        return ""  # A taint is on all of a pool's nodes.
    example = next(fleet.members(cause.nodes & members)).labels
    shown = [_label(key, example.get(key)) for key in samples.keys]
    return f"some of its nodes, such as those with {some_of(shown)}"


def why_unknown(fleet: PoolFleet, pool: str, nodes: NodeSet) -> Cause:
    """Why it is not certain that the pool has nodes in this set."""
    samples, members = fleet.pools[pool], fleet.of_pool[pool]
    labels = samples.labels
    keys = [key for key in samples.keys if labels and not labels.possible(key).known]
    depends_on_labels = keys and nodes & members not in (0, members)
    if labels and (taints := labels.pool.unknown_taints) and not depends_on_labels:
        shown = [taint.key for taint in taints if taint.key != UNKNOWN]
        what = f"the taint {some_of(shown)}" if len(shown) == len(taints) else "its taints"
        return Cause(
            "unknown-taint", f"it depends on {what}, which the plan does not show", members
        )
    if not (labels and keys and samples.complete and nodes & members):
        message = "the selectors have too many combinations of labels to try"
        return Cause("too-many-combinations", message, members)
    keys = [key for key in keys if _matters(fleet, key, keys, pool, nodes)] or keys
    on_nodes = any(map(labels.is_on_live_nodes, keys))
    source = "which its nodes have but it" if on_nodes else "which the cloud may set and it"
    if any(map(labels.is_hidden, keys)):
        message = f"it depends on {some_of(keys)}, which the plan does not show"
    else:
        message = f"it depends on {some_of(keys)}, {source} does not declare"
    return Cause("unknown-label", message, members)


def _matters(fleet: PoolFleet, key: str, keys: list[str], pool: str, nodes: NodeSet) -> bool:
    """Whether this label alone can move a node into the set."""
    others = [other for other in keys if other != key]
    for alternatives in fleet.pools[pool].alternatives:
        seen: dict[tuple[str | None, ...], bool] = {}
        for node in alternatives:
            inside = bool(fleet.named(node.name) & nodes)
            if seen.setdefault(tuple(map(node.labels.get, others)), inside) != inside:
                return True
    return False


def _failing(key: str, possible: Possible, requirement: Requirement) -> str:
    condition = Condition.of(requirement)
    if (listed := possible.listed) is not None:
        values = [shown_value(value or "") for value in listed if not condition.holds(value)]
        text = " or ".join(values) if len(values) < 4 else some_of(values)
        return f"its {text} nodes" if key in PLATFORMS else f"its nodes with {key}={text}"
    named = some_of([shown_value(value) for value in requirement.values])
    return {
        "In": f"its nodes whose {key} is not {named}",
        "NotIn": f"its nodes with {key}={named}",
        "Exists": f"its nodes without {key}",
        "DoesNotExist": f"its nodes with {key}",
        "Gt": f"its nodes whose {key} is not above {named}",
        "Lt": f"its nodes whose {key} is not below {named}",
    }[requirement.operator]


def _label(key: str, value: str | None) -> str:
    if value is None:
        return f"no {key}"
    return f"another {key}" if value == OTHER else f"{key}={shown_value(value)}"
