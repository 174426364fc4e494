"""The parts of a policy that do not fit the cluster, or have outlived their reason."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from webhook.checks.details.near_misses import label_miss
from webhook.common.errors import Location, did_you_mean
from webhook.common.globs import fits_any
from webhook.common.spelling import closest
from webhook.common.text import some_of
from webhook.kube import kinds
from webhook.kube.daemonset import LABELS_FIELD, DaemonSet
from webhook.kube.labels import Requirement, Selector, matches, selector_text
from webhook.kube.node import Node
from webhook.kube.well_known import OS_LABEL
from webhook.placement.cluster import Cluster
from webhook.placement.fleet import Fleet
from webhook.placement.notes import Note
from webhook.placement.queries import node_queries
from webhook.placement.taint_table import taint_table
from webhook.policy.evaluation import Evaluation
from webhook.policy.policy import Exemption, Policy, Rule
from webhook.policy.scopes import reaches_namespace

UNMATCHED_NAME = "unmatched-name"
UNMATCHED_SCOPE = "unmatched-scope"
UNMATCHED_NODES = "unmatched-nodes"

EXEMPTION_EXPIRED = "exemption-expired"
EXEMPTION_EXPIRING = "exemption-expiring"
EXEMPTION_UNNEEDED = "exemption-unneeded"
EMPTY_NODE_SET = "empty-node-set"
UNLABELLED_POOL = "unlabelled-pool"
UNGUARDED_MEMBER = "unguarded-member"
CODES = (
    *(UNMATCHED_NAME, UNMATCHED_SCOPE, UNMATCHED_NODES, EMPTY_NODE_SET, UNLABELLED_POOL),
    *(EXEMPTION_EXPIRED, EXEMPTION_EXPIRING, EXEMPTION_UNNEEDED, UNGUARDED_MEMBER),
)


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


def _near_miss_of_set(name: str, policy: Policy, fleet: Fleet) -> str:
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
                is_typo = closest(pattern, names) is not None
                yield replace(idle, is_warning=is_typo, unmatched=pattern), [pattern]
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
        idle = _idle(UNMATCHED_SCOPE, rule, "applies to no DaemonSet", "")
        yield replace(idle, unmatched=next(iter(check.for_), ""))


def _unmatched_nodes(rule: Rule, policy: Policy, fleet: Fleet, cluster: Cluster) -> Iterator[Note]:
    name, key = rule.check.named_nodes()
    asked = [*policy.settings.node_sets[name].requirements] if name else []
    asked += [Requirement(key=key, operator="Exists")] if key else []
    fleets = fleet, policy.settings.pools_for(cluster, asked)
    if name and not any(map(policy.settings.node_sets[name].select, fleets)):
        what = f"is about the set {name}, which has no node and no pool"
        own = name in policy.node_set_locations
        yield _idle(
            UNMATCHED_NODES, rule, what, _near_miss_of_set(name, policy, fleet) if own else ""
        )
    if key and not any(fleet.with_key(key) for fleet in fleets):
        hint = _near_miss([Requirement(key=key, operator="Exists")], fleet)
        yield _idle(UNMATCHED_NODES, rule, f"goes by the label {key}, which no node has", hint)


def _near_miss(requirements: Selector | Sequence[Requirement], fleet: Fleet) -> str:
    for requirement in requirements:
        if not fleet.satisfying(requirement) and (miss := label_miss(requirement, fleet)):
            return f"; did you mean {selector_text((miss.meant,))}?"
    return ""


class ExemptionUse:
    def __init__(self) -> None:
        # Those that match a DaemonSet, and those of them that waive something or may yet.
        self.matching: set[Exemption] = set()
        self.needed: set[Exemption] = set()

    def add(self, evaluation: Evaluation) -> None:
        on_updates = {rule.name for rule in evaluation.rules if rule.check.needs_old_version}
        for exemption in evaluation.exemptions:
            self.matching.add(exemption)
            waives = any(exemption.waives(ruling.rule) for ruling in evaluation.rulings)
            if waives or on_updates.intersection(exemption.rules):
                self.needed.add(exemption)


def policy_observations_of(
    policy: Policy,
    cluster: Cluster,
    use: ExemptionUse,
    now: datetime,
    namespace: str | None,
) -> list[Note]:
    """Those that concern the namespace, if one is given. `use` is of every DaemonSet."""
    names = {str(daemon_set) for daemon_set in cluster.active_daemon_sets()}
    found = list(idle_rules(policy, cluster, namespace))
    if not policy.is_whole:
        return found
    found += _about_agents(policy, cluster, namespace)
    if cluster.fleet and not policy.settings.why_no_nodes(cluster):
        found += _about_nodes(policy, cluster, cluster.fleet)
    for exemption in policy.exemptions:
        scope, location = exemption.scope.patterns, exemption.location
        title = f"the exemption for {some_of(scope)}"
        if not reaches_namespace(scope, namespace):
            continue
        if exemption.has_expired(now):
            message = f"{title} expired {exemption.end} ({exemption.reason})"
            found.append(Note(EXEMPTION_EXPIRED, message, location=location))
        elif exemption not in use.needed and not _may_be_needed(exemption, cluster):
            why = "it waives no finding" if exemption in use.matching else "it matches no DaemonSet"
            message = f"{title} is no longer needed: {why} ({exemption.reason})"
            found.append(Note(EXEMPTION_UNNEEDED, message, location=location))
        else:
            found += _unmatched(scope, location, names, namespace)
            if exemption.expires_soon(now):
                ends = "ends" if isinstance(exemption.expires, datetime) else "has its last day"
                message = f"{title} {ends} {exemption.end} ({exemption.reason})"
                found.append(Note(EXEMPTION_EXPIRING, message, location=location))
    return found


def _may_be_needed(exemption: Exemption, cluster: Cluster) -> bool:
    """For a change that someone may yet make, or in a namespace whose labels were not read."""
    unknown = exemption.namespaces is not None and not cluster.knows(kinds.NAMESPACE)
    return unknown or exemption.is_for_one_change


def _unmatched(
    scope: Iterable[str], at: Location, names: Collection[str], namespace: str | None
) -> Iterator[Note]:
    for name in sorted(set(scope)):
        if "*" not in name and name not in names and reaches_namespace([name], namespace):
            message = f"an exemption is for {name}, which does not exist{did_you_mean(name, names)}"
            yield Note(UNMATCHED_NAME, message, location=at)


def _about_agents(policy: Policy, cluster: Cluster, namespace: str | None) -> Iterator[Note]:
    agents, active = policy.settings.agents, cluster.active_daemon_sets()
    for name, location in policy.agent_locations.items():
        if not reaches_namespace(agents.scopes[name].patterns, namespace):
            continue
        members = [member for member in active if agents.name_of(member) == name]
        if not members:
            yield Note(UNMATCHED_SCOPE, f"the agent {name} has no DaemonSet", location=location)
        for rule in (rule for rule in policy.rules if rule.check.expected_nodes()):
            left_out = [str(one) for one in members if not rule.check.applies_to(one, cluster)]
            if 0 < len(left_out) < len(members):
                message = (
                    f"rule {rule.name} counts on {some_of(left_out)} as part of the agent {name}, "
                    "but judges no change to it; add it to the rule's `for`"
                )
                yield Note(UNGUARDED_MEMBER, message, is_warning=True, location=rule.location)


def _about_nodes(policy: Policy, cluster: Cluster, fleet: Fleet) -> Iterator[Note]:
    judged = taint_table(fleet, policy.settings.conventions, cluster).judged
    # A built-in set may well be empty. One of the policy's own may hold a typo.
    built_in = node_queries({})
    for name, location in policy.node_set_locations.items():
        query = policy.settings.node_sets[name]
        pools = policy.settings.pools_for(cluster, query.requirements)
        if name not in built_in and not (query.select(fleet) & judged or query.select(pools)):
            hint = _near_miss_of_set(name, policy, fleet)
            message = f"the node set {name} matches no node and no pool{hint}"
            yield Note(EMPTY_NODE_SET, message, location=location)
    for pool in policy.settings.pools.nodes:
        if OS_LABEL not in pool.labels and fleet.with_key(OS_LABEL):
            message = (
                f"the pool {pool.name} has no label {OS_LABEL}, so selectors on it skip the pool"
            )
            yield Note(UNLABELLED_POOL, message, location=policy.pool_locations[pool.name])
