"""OpenShift's controller also skips nodes that the namespace's node selector rejects."""

from webhook.kube.objects import Namespace
from webhook.kube.selectors import parse_selector
from webhook.placement.bitsets import without
from webhook.placement.causes import Cause
from webhook.placement.conventions import Conventions
from webhook.placement.fleet import Fleet

NAMESPACE_SELECTOR = "namespace-selector"


def openshift_cause(
    namespace: Namespace | None, fleet: Fleet, conventions: Conventions
) -> Cause | None:
    text = _selector_in_force(namespace, conventions)
    return fleet.memo.get((NAMESPACE_SELECTOR, text), lambda: _cause(text, fleet)) if text else None


def _selector_in_force(namespace: Namespace | None, conventions: Conventions) -> str | None:
    own = namespace.openshift_node_selector if namespace else None
    mode = conventions.namespace_selectors
    if mode != "OpenShift" and (mode != "auto" or own is None):
        return None
    if namespace and namespace.node_selector is not None:
        return namespace.node_selector
    return conventions.default_node_selector if own is None else own


def _cause(text: str, fleet: Fleet) -> Cause | None:
    try:
        selector = parse_selector(text)
    except ValueError:
        # OpenShift ignores a selector that it cannot parse.
        return None
    failing = without(fleet.everyone, fleet.matching(selector))
    message = f"the namespace's node selector {text} does not match"
    return Cause(NAMESPACE_SELECTOR, message, failing)
