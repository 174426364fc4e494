"""What the comparisons with a real controller and scheduler have in common."""

from webhook.kube import kinds


def case_count(config, default):
    return config.getoption("--differential-cases") or default


def node_of(pod):
    """Where a daemon pod is bound, or else the node that the controller pinned it to."""
    if node := pod["spec"].get("nodeName"):
        return node
    required = pod["spec"]["affinity"]["nodeAffinity"]
    [term] = required["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"]
    return term["matchFields"][0]["values"][0]


def daemon_pods(api):
    """The pods that are not being deleted, by their DaemonSet's (namespace, name) and node."""
    found = {}
    for pod in api.items(kinds.POD.path):
        metadata = pod["metadata"]
        if metadata.get("ownerReferences") and "deletionTimestamp" not in metadata:
            owner = metadata["namespace"], metadata["ownerReferences"][0]["name"]
            found.setdefault(owner, {})[node_of(pod)] = pod
    return found


def clear_namespace(api, namespace):
    """Quicker than the garbage collector and the namespace controller, which need not run."""
    for collection in ("daemonsets", "controllerrevisions"):
        api.delete(f"/apis/apps/v1/namespaces/{namespace}/{collection}")
    options = {"gracePeriodSeconds": 0}
    api.request("DELETE", f"/api/v1/namespaces/{namespace}/pods", options)
