"""What placement depends on that no API object reveals. A policy may state it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from webhook.common.globs import Globs
from webhook.common.memo import Memo, lazy, memoized
from webhook.kube import well_known
from webhook.kube.daemonset import DaemonSet
from webhook.kube.labels import is_label_key, is_label_value
from webhook.placement.queries import NodeQuery, node_queries

# `auto` is OpenShift if a node has OpenShift's label, and otherwise none.
NamespaceSelectors = Literal["auto", "none", "PodNodeSelector", "OpenShift"]


PodSecurityLevel = Literal["privileged", "baseline", "restricted"]


class PodSecurityDefaults(NamedTuple):
    """What the API server's admission configuration says."""

    enforce: PodSecurityLevel = "privileged"
    enforce_version: str = "latest"
    exempt_namespaces: frozenset[str] = frozenset()
    exempt_runtime_classes: frozenset[str] = frozenset()


class Gate(NamedTuple):
    """A taint that holds other work back until an agent is ready on the node."""

    key: str
    waits_for: Callable[[DaemonSet], bool]


@dataclass(frozen=True, eq=False, kw_only=True)
class Conventions:
    """Compared by identity, so that it can key a memo."""

    declared_temporary_taints: Sequence[str] = ()
    gates: Sequence[Gate] = ()
    # Whether a discovered pool's startup taints are temporary on its live nodes.
    pools_declare_temporary: bool = False
    virtual: NodeQuery = field(default_factory=lambda: node_queries({})["virtual"])
    namespace_selectors: NamespaceSelectors = "auto"
    # For a namespace that has no annotation of its own.
    default_node_selector: str = ""
    pod_security: PodSecurityDefaults = field(default_factory=PodSecurityDefaults)
    memo: Memo = field(default_factory=Memo, init=False, repr=False)

    @memoized
    def with_gates(self, gates: tuple[Gate, ...]) -> "Conventions":
        return replace(self, gates=gates)

    @lazy
    def temporary_taints(self) -> Globs:
        gate_keys = [gate.key for gate in self.gates]
        return Globs([*well_known.TEMPORARY_TAINTS, *self.declared_temporary_taints, *gate_keys])

    @lazy
    def default_selector_fault(self) -> str | None:
        """Why the default cannot be used, if so. It then blocks no node."""
        selector = self.default_node_selector
        if self.namespace_selectors != "PodNodeSelector" or label_pairs(selector) is not None:
            return None
        return (
            f"defaultNodeSelector {selector!r} is not key=value,..., "
            "which is all that the PodNodeSelector plugin takes"
        )


def label_pairs(text: str) -> dict[str, str] | None:
    """A selector as the PodNodeSelector plugin reads it. None where the plugin cannot."""
    pairs = [map(str.strip, pair.partition("=")) for pair in text.split(",")] if text else []
    labels = {}
    for key, equals, value in pairs:
        if not (equals and is_label_key(key) and is_label_value(value)):
            return None
        labels[key] = value
    return labels
