"""OpenShift's controller also skips nodes that the namespace's node selector rejects."""

from webhook.kube.objects import Namespace
from webhook.kube.selectors import parse_selector
from webhook.kube.well_known import OPENSHIFT_LABEL
from webhook.placement.bitsets import without
from webhook.placement.causes import Cause
from webhook.placement.cluster import Cluster
from webhook.placement.conventions import Conventions
from webhook.placement.fleet import Fleet

NAMESPACE_SELECTOR = "namespace-selector"


def is_openshift(fleet: Fleet, cluster: Cluster, conventions: Conventions) -> bool:
    """`auto` asks the nodes: a namespace's owner can write its annotations on any cluster."""
    if conventions.namespace_selectors != "auto":
        return conventions.namespace_selectors == "OpenShift"
    # `fleet` may be a policy's pools, which seldom list the label. They count only without nodes.
    return OPENSHIFT_LABEL in (cluster.fleet or fleet).label_keys()


def openshift_cause(
    namespace: str, fleet: Fleet, cluster: Cluster, conventions: Conventions
) -> Cause | None:
    if not is_openshift(fleet, cluster, conventions):
        return None
    text = _selector_in_force(cluster.namespaces.get(namespace), conventions)
    return fleet.memo.get((NAMESPACE_SELECTOR, text), lambda: _cause(text, fleet)) if text else None


def _selector_in_force(namespace: Namespace | None, conventions: Conventions) -> str:
    own = (namespace.node_selector, namespace.openshift_node_selector) if namespace else ()
    return next((text for text in own if text is not None), conventions.default_node_selector)


def _cause(text: str, fleet: Fleet) -> Cause | None:
    try:
        selector = parse_selector(text)
    except ValueError:
        # OpenShift ignores a selector that it cannot parse.
        return None
    failing = without(fleet.everyone, fleet.matching(selector))
    message = f"the namespace's node selector {text} does not match"
    return Cause(NAMESPACE_SELECTOR, message, failing)
