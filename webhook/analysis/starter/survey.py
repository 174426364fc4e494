"""What a cluster shows of its owners' intentions: its pools, and where its agents run."""

from collections.abc import Collection, Iterator
from itertools import starmap
from typing import NamedTuple

from webhook.checks.remedies.nodes import is_choosy
from webhook.checks.remedies.platforms import is_about_gpus, is_gpu_software, other_system
from webhook.checks.sdk import ClusterSettings, Context
from webhook.common.errors import InputError
from webhook.kube import well_known
from webhook.kube.daemonset import DaemonSet
from webhook.kube.labels import is_label_key, is_label_value, parse_selector
from webhook.kube.taints import Taint, TaintPattern
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.cluster import Cluster
from webhook.placement.fleet import Fleet
from webhook.placement.selection import selected_nodes
from webhook.placement.taint_table import one_by_one, taint_table

# Beyond this many, a starter is no longer read.
_MOST_GROUPS = 20


class Group(NamedTuple):
    """A node set. A built-in one has no selector."""

    name: str
    nodes: NodeSet
    selector: str = ""


class Reservation(NamedTuple):
    """A lasting taint that keeps nodes for one kind of work."""

    name: str
    pattern: TaintPattern
    nodes: NodeSet
    admitted: list[DaemonSet]


class Survey:
    def __init__(self, cluster: Cluster, fleet: Fleet) -> None:
        self.cluster = cluster
        self.fleet = fleet
        self.daemon_sets = cluster.active_daemon_sets()
        self._settings = ClusterSettings.built_in()
        self._table = taint_table(fleet, self._settings.conventions, cluster)
        if not self._table.judged:
            raise InputError("every node is still joining, so their labels are incomplete")
        self._real = without(self._table.judged, self._settings.conventions.virtual.select(fleet))
        self._wide = self._wide_groups()

    def agents(self) -> dict[Group, list[DaemonSet]]:
        """Each DaemonSet under the widest set that it covers in full and by design."""
        found: dict[Group, list[DaemonSet]] = {group: [] for group in self._wide + self._pools()}
        for daemon_set in self.daemon_sets:
            if daemon_set.pod.foreign_scheduler or daemon_set.pod.node_name:
                continue
            context = Context(daemon_set, self.cluster, self._settings)
            # A Linux agent that names no OS is on the Windows nodes by accident.
            nodes = without(
                context.nodes.runnable & self._real, other_system(daemon_set.pod, self.fleet)
            )
            # One that picks its nodes, or is for GPUs, is not meant for a whole fleet.
            if is_choosy(daemon_set.pod) or is_gpu_software(daemon_set):
                groups = [
                    group for group in found if group not in self._wide and group.nodes == nodes
                ]
            else:
                groups = [group for group in self._wide if not without(group.nodes, nodes)]
            if groups:
                found[groups[0]].append(daemon_set)
        return {group: daemon_sets for group, daemon_sets in found.items() if daemon_sets}

    def reservations(self) -> list[Reservation]:
        by_pattern: dict[TaintPattern, NodeSet] = {}
        for taint, nodes in self._dedicated_taints():
            # A GPU taint keeps ordinary work off costly nodes, which still need their agents.
            if is_about_gpus(taint):
                continue
            varies = taint.key in well_known.TAINTS_OF_VARYING_VALUE or not taint.value
            pattern = TaintPattern(taint.key, None if varies else taint.value, None)
            by_pattern[pattern] = by_pattern.get(pattern, 0) | nodes
        found: list[Reservation] = []
        for pattern, nodes in list(by_pattern.items())[:_MOST_GROUPS]:
            word = _word_for(pattern.key, pattern.value)
            name = _unused_name(word, [reservation.name for reservation in found])
            # An agent that selects those nodes and misses them must be free to close that gap.
            admitted = [
                daemon_set
                for daemon_set in self.daemon_sets
                if nodes & selected_nodes(daemon_set.pod, self.fleet)
                or any(item.tolerates_some(pattern) for item in daemon_set.pod.tolerations)
            ]
            found.append(Reservation(name, pattern, nodes, admitted))
        return found

    def _wide_groups(self) -> list[Group]:
        def built_in(name: str) -> Group:
            return Group(name, self._settings.node_sets[name].select(self.fleet) & self._real)

        linux, windows, workers = map(built_in, ("linux", "windows", "workers"))
        if not (linux.nodes or windows.nodes):
            groups = [built_in("all"), workers]
        else:
            roles = [f"!{key}" for key in well_known.CONTROL_PLANE_KEYS]
            selector = ",".join([f"{well_known.OS_LABEL}=linux", *roles])
            groups = [linux, Group("linux-workers", linux.nodes & workers.nodes, selector), windows]
        return [group for group in groups if group.nodes]

    def _pools(self) -> list[Group]:
        """By the labels that platforms name pools with, then by what tainted nodes share."""
        labels = [
            (key, value)
            for key in well_known.POOL_LABELS
            for value in sorted(self.fleet.label_values(key))
        ]
        labels += filter(None, starmap(self._telling_label, self._dedicated_taints()))
        taken = [*self._settings.node_sets, *(group.name for group in self._wide)]
        pools: dict[NodeSet, Group] = {}
        for key, value in labels:
            if not (is_label_key(key) and is_label_value(value)) or len(pools) == _MOST_GROUPS:
                continue
            selector = f"{key}={value}"
            nodes = self.fleet.matching(parse_selector(selector)) & self._real
            if nodes and nodes not in pools:
                taken.append(_unused_name(_word_for(key, value), taken))
                pools[nodes] = Group(taken[-1], nodes, selector)
        return list(pools.values())

    def _dedicated_taints(self) -> Iterator[tuple[Taint, NodeSet]]:
        # Add-ons tolerate CriticalAddonsOnly by habit, whatever else they are for.
        ordinary = (*well_known.GENERAL_PURPOSE_TAINTS, "CriticalAddonsOnly")
        for tainted in self._table.taints_in_use:
            if tainted.temporary or tainted.taint.key in ordinary:
                continue
            for taint, nodes, *_ in (
                one_by_one(tainted.values, False) if tainted.values.many else [tainted]
            ):
                if is_label_key(taint.key) and is_label_value(taint.value) and nodes & self._real:
                    yield taint, nodes & self._real

    def _telling_label(self, taint: Taint, nodes: NodeSet) -> tuple[str, str] | None:
        """A label that these nodes alone have, and that echoes their taint."""
        word = _word_for(taint.key, taint.value)
        for key, value in sorted(next(self.fleet.members(nodes)).labels.items()):
            echoes = key.startswith(taint.key) or word in (value, _word_for(key, None))
            lasts = key != well_known.HOSTNAME_LABEL
            if echoes and lasts and self.fleet.with_label(key, value) & self._real == nodes:
                return key, value
        return None


def _word_for(key: str, value: str | None) -> str:
    """`batch` for dedicated=batch, and `gpu` for nvidia.com/gpu.present=true."""
    stem = key.rpartition("/")[2].partition(".")[0]
    if not value or value in ("true", "present"):
        return stem
    return f"{stem}-{value}" if value.isdigit() else value


def _unused_name(word: str, taken: Collection[str]) -> str:
    # Rules are named after these, with a prefix, in at most 63 characters.
    name = stem = word[:40]
    number = 1
    while name in taken:
        number += 1
        name = f"{stem}-{number}"
    return name
