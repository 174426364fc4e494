"""What placement depends on that no API object reveals. A policy may state it."""

from collections.abc import Iterable
from typing import Literal

from webhook.common.globs import Globs
from webhook.kube import well_known
from webhook.placement.queries import NodeQuery, node_queries

# `auto` is OpenShift for a namespace with OpenShift's annotation, and otherwise none.
NamespaceSelectors = Literal["auto", "none", "PodNodeSelector", "OpenShift"]


class Conventions:
    """Compared by identity, so that it can key a memo."""

    def __init__(
        self,
        *,
        temporary_taints: Iterable[str] = (),
        virtual: NodeQuery | None = None,
        namespace_selectors: NamespaceSelectors = "auto",
        default_node_selector: str = "",
    ) -> None:
        self.temporary_taints = Globs([*well_known.TEMPORARY_TAINTS, *temporary_taints])
        self.virtual = virtual or node_queries({})["virtual"]
        self.namespace_selectors = namespace_selectors
        # For a namespace that has no annotation of its own.
        self.default_node_selector = default_node_selector
