"""Rules that guard nothing, because their scope or their nodes match nothing in this cluster."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from webhook.checks.details.near_misses import label_miss
from webhook.common.errors import did_you_mean
from webhook.common.globs import fits_any
from webhook.common.spelling import closest
from webhook.kube import kinds
from webhook.kube.daemonset import LABELS_FIELD, DaemonSet
from webhook.kube.labels import Requirement, Selector, matches, selector_text
from webhook.kube.node import Node
from webhook.placement.cluster import Cluster
from webhook.placement.fleet import Fleet
from webhook.placement.notes import Note
from webhook.policy.policy import Policy, Rule
from webhook.policy.scopes import reaches_namespace

UNMATCHED_NAME = "unmatched-name"
UNMATCHED_SCOPE = "unmatched-scope"
UNMATCHED_NODES = "unmatched-nodes"


def idle_rules(policy: Policy, cluster: Cluster, namespace: str | None = None) -> Iterator[Note]:
    """Those that concern the namespace, if one is given. A likely typo is a warning."""
    active = cluster.active_daemon_sets()
    names = {str(daemon_set) for daemon_set in active}
    for rule in policy.rules:
        unmatched = list(_unmatched_patterns(rule, names, cluster))
        yield from (note for note, scope in unmatched if reaches_namespace(scope, namespace))
        if not reaches_namespace(rule.check.for_, namespace):
            continue
        if not unmatched and not any(rule.check.applies_to(one, cluster) for one in active):
            yield from _unmatched_scope(rule, active, cluster)
        if cluster.fleet and not policy.settings.why_no_nodes(cluster):
            yield from _unmatched_nodes(rule, policy, cluster.fleet, cluster)


def near_miss_of_set(name: str, policy: Policy, fleet: Fleet) -> str:
    selectors = policy.settings.node_sets[name].selectors
    return _near_miss([label for selector in selectors for label in selector], fleet)


def _idle(code: str, rule: Rule, what: str, hint: str) -> Note:
    message = f"rule {rule.name} {what}{hint}"
    return Note(code, message, is_warning=bool(hint), location=rule.location)


def _unmatched_patterns(
    rule: Rule, names: Collection[str], cluster: Cluster
) -> Iterator[tuple[Note, list[str]]]:
    """Each with the patterns of the DaemonSets that it is about."""
    for pattern in sorted(set(rule.check.for_)):
        if "*" not in pattern:
            if pattern not in names:
                is_known = cluster.knows(kinds.DAEMON_SET, namespace=pattern.partition("/")[0])
                why = "does not exist" if is_known else "is not among those that were read"
                what, hint = f"is for {pattern}, which {why}", did_you_mean(pattern, names)
                idle = _idle(UNMATCHED_NAME, rule, what, hint)
                # A hint may be a sibling's name, and so is no sign of a typo by itself.
                yield replace(idle, is_warning=closest(pattern, names) is not None), [pattern]
        elif not fits_any(pattern, names) and (meant := _meant(pattern, names, cluster.namespaces)):
            what = f"is for {pattern}, which matches no DaemonSet"
            yield _idle(UNMATCHED_SCOPE, rule, what, f"; did you mean {meant}?"), [pattern, meant]


def _meant(pattern: str, names: Collection[str], namespaces: Collection[str]) -> str | None:
    """The pattern with a typo corrected in its namespace, or in its name."""
    parts = pattern.split("/")
    for position, part in enumerate(parts):
        known = {name.split("/")[position] for name in names}
        known.update(namespaces if position == 0 else ())
        if "*" not in part and part not in known and (near := closest(part, known)):
            return "/".join([*parts[:position], near, *parts[position + 1 :]])
    return None


def _unmatched_scope(
    rule: Rule, daemon_sets: Sequence[DaemonSet], cluster: Cluster
) -> Iterator[Note]:
    check, namespaces = rule.check, [namespace.labels for namespace in cluster.namespaces.values()]
    if check.selector and not cluster.knows(kinds.DAEMON_SET, LABELS_FIELD):
        return
    for noun, selector, labels in (
        ("namespace", check.namespaces, namespaces),
        ("DaemonSet", check.selector, [daemon_set.labels for daemon_set in daemon_sets]),
    ):
        if selector and labels and not any(matches(selector, own) for own in labels):
            # As nodes, so that a near miss is found in the same way.
            labelled = Fleet(Node(name=str(at), labels=own) for at, own in enumerate(labels))
            what = f"selects {selector_text(selector)}, which no {noun} has"
            yield _idle(UNMATCHED_SCOPE, rule, what, _near_miss(selector, labelled))
            return
    # On a cluster with none at all, this would be said of every rule.
    if daemon_sets:
        yield _idle(UNMATCHED_SCOPE, rule, "applies to no DaemonSet", "")


def _unmatched_nodes(rule: Rule, policy: Policy, fleet: Fleet, cluster: Cluster) -> Iterator[Note]:
    name, key = rule.check.named_nodes()
    asked = [*policy.settings.node_sets[name].requirements] if name else []
    asked += [Requirement(key=key, operator="Exists")] if key else []
    fleets = fleet, policy.settings.pools_for(cluster, asked)
    if name and not any(map(policy.settings.node_sets[name].select, fleets)):
        what = f"is about the set {name}, which has no node and no pool"
        own = name in policy.node_set_locations
        yield _idle(
            UNMATCHED_NODES, rule, what, near_miss_of_set(name, policy, fleet) if own else ""
        )
    if key and not any(fleet.with_key(key) for fleet in fleets):
        hint = _near_miss([Requirement(key=key, operator="Exists")], fleet)
        yield _idle(UNMATCHED_NODES, rule, f"goes by the label {key}, which no node has", hint)


def _near_miss(requirements: Selector | Sequence[Requirement], fleet: Fleet) -> str:
    for requirement in requirements:
        if not fleet.satisfying(requirement) and (miss := label_miss(requirement, fleet)):
            return f"; did you mean {selector_text((miss.meant,))}?"
    return ""
