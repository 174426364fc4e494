"""What placement depends on that no API object reveals. A policy may state it."""

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from webhook.common.globs import Globs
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


class Conventions:
    """Compared by identity, so that it can key a memo."""

    def __init__(
        self,
        *,
        temporary_taints: Iterable[str] = (),
        gates: Iterable[Gate] = (),
        virtual: NodeQuery | None = None,
        namespace_selectors: NamespaceSelectors = "auto",
        default_node_selector: str = "",
        pod_security: PodSecurityDefaults | None = None,
        pools_declare_temporary: bool = False,
    ) -> None:
        # Whether a discovered pool's startup taints are temporary on its live nodes.
        self.pools_declare_temporary = pools_declare_temporary
        self.pod_security = pod_security or PodSecurityDefaults()
        self.declared_temporary_taints = declared = tuple(temporary_taints)
        self.gates = tuple(gates)
        gate_keys = [gate.key for gate in self.gates]
        self.temporary_taints = Globs([*well_known.TEMPORARY_TAINTS, *declared, *gate_keys])
        self.virtual = virtual or node_queries({})["virtual"]
        self.namespace_selectors = namespace_selectors
        # For a namespace that has no annotation of its own.
        self.default_node_selector = default_node_selector
        # Why the default cannot be used, if so. It then blocks no node.
        self.default_selector_fault: str | None = None
        if namespace_selectors == "PodNodeSelector" and label_pairs(default_node_selector) is None:
            self.default_selector_fault = (
                f"defaultNodeSelector {default_node_selector!r} is not key=value,..., "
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
