"""Which startup taint waits for which agent.

A new node keeps such a taint until an agent's pod is ready on it, so that agent must tolerate it.
Agents are known by their usual names, which any author can claim. So this may make a rule ask more
of a DaemonSet, and never less.
"""

from collections.abc import Iterator
from typing import NamedTuple

from webhook.common.globs import Globs
from webhook.kube.daemonset import DaemonSet
from webhook.kube.objects import SYSTEM_NAMESPACE
from webhook.kube.security import CNI_FOLDER, CSI_FOLDER
from webhook.kube.taints import NO_SCHEDULE, TaintPattern
from webhook.kube.well_known import NIDHOGG_PREFIX, NOT_READY_TAINT
from webhook.placement.conventions import Conventions

NOT_READY = TaintPattern(NOT_READY_TAINT, None, NO_SCHEDULE)
UNINITIALIZED = TaintPattern("node.cloudprovider.kubernetes.io/uninitialized", "true", NO_SCHEDULE)

_NAME_LABELS = ("k8s-app", "app", "app.kubernetes.io/name")
_GARDENER_LABEL = "node.gardener.cloud/critical-component"


class Agent(NamedTuple):
    # Follows "waits for".
    title: str
    # With no effect where whoever sets the taint chooses one.
    taint: TaintPattern
    # Of the DaemonSet, of a container, or in one of the pod's labels that name an application.
    names: Globs


def _agent(title: str, key: str, *names: str, effect: str | None = None) -> Agent:
    return Agent(title, TaintPattern(key, None, effect), Globs(names))


_CILIUM_NAMES = ("cilium", "cilium-agent", "anetd")

NETWORK_PLUGIN = Agent(
    "the network plugin",
    NOT_READY,
    Globs(
        [
            *_CILIUM_NAMES,
            "antrea-agent",
            "aws-node",
            "azure-cni",
            "calico-node",
            "canal",
            "flannel",
            "kindnet",
            "kube-flannel",
            "kube-flannel-ds*",
            "kube-ovn-cni",
            "kube-router",
            "ovnkube-node",
            "weave-net",
        ]
    ),
)
CLOUD_CONTROLLER_MANAGER = Agent(
    "the cloud controller manager",
    UNINITIALIZED,
    Globs(["*cloud-controller-manager", "cloud-node-manager*"]),
)
_GARDENER = _agent(
    "Gardener's node-critical components",
    "node.gardener.cloud/critical-components-not-ready",
    effect=NO_SCHEDULE,
)
_AGENTS = (
    NETWORK_PLUGIN,
    CLOUD_CONTROLLER_MANAGER,
    _GARDENER,
    _agent("the Cilium agent", "node.cilium.io/agent-not-ready", *_CILIUM_NAMES),
    _agent("Istio's CNI agent", "cni.istio.io/not-ready", "istio-cni-node", effect=NO_SCHEDULE),
    _agent("the EBS CSI node plugin", "ebs.csi.aws.com/agent-not-ready", "ebs-csi-node*"),
    _agent("the EFS CSI node plugin", "efs.csi.aws.com/agent-not-ready", "efs-csi-node*"),
    _agent("the FSx CSI node plugin", "fsx.csi.aws.com/agent-not-ready", "fsx-csi-node*"),
    _agent("the S3 CSI node plugin", "s3.csi.aws.com/agent-not-ready", "s3-csi-node*"),
    _agent(
        "the Azure Disk CSI node plugin",
        "disk.csi.azure.com/agent-not-ready",
        "csi-azuredisk-node*",
    ),
    _agent(
        "the Azure Lustre CSI node plugin",
        "azurelustre.csi.azure.com/agent-not-ready",
        "csi-azurelustre-node*",
    ),
)
_ANY_NAME = Globs(name for agent in _AGENTS for name in agent.names.patterns)

# The agent that a taint with this key waits for.
AWAITED = {agent.taint.key: agent for agent in _AGENTS}


def roles_of(daemon_set: DaemonSet) -> list[Agent]:
    """The agents that this DaemonSet is. Cilium, for one, is also a network plugin."""
    names = [name for name in _names(daemon_set) if name in _ANY_NAME]
    candidates = _AGENTS if names else ()
    roles = [agent for agent in candidates if any(name in agent.names for name in names)]
    # A pod without hostNetwork needs the network itself.
    if NETWORK_PLUGIN in roles and not daemon_set.pod.host_network:
        roles.remove(NETWORK_PLUGIN)
    is_critical = daemon_set.pod_labels.get(_GARDENER_LABEL) == "true"
    return (
        [*roles, _GARDENER] if is_critical and daemon_set.namespace == SYSTEM_NAMESPACE else roles
    )


def nidhogg_key(daemon_set: DaemonSet) -> str:
    return f"{NIDHOGG_PREFIX}{daemon_set.namespace}.{daemon_set.name}"


def keys_waiting_for(daemon_set: DaemonSet, conventions: Conventions) -> set[str]:
    """Of the taints that a node keeps until this DaemonSet's pod is ready there."""
    return {
        *(agent.taint.key for agent in roles_of(daemon_set)),
        *(gate.key for gate in conventions.gates if gate.waits_for(daemon_set)),
        nidhogg_key(daemon_set),
    }


def plugin_title(daemon_set: DaemonSet) -> str | None:
    """What it is, if a node does not work without it. Its mounts show that, or else its name."""
    folders = {volume.plugin_folder for volume in daemon_set.pod.volumes}
    if CNI_FOLDER in folders:
        return NETWORK_PLUGIN.title
    if CSI_FOLDER in folders:
        return "the storage plugin"
    return next((role.title for role in roles_of(daemon_set)), None)


def taints_to_tolerate(daemon_set: DaemonSet) -> list[TaintPattern]:
    """Those that wait for it, and those that cannot go until it runs."""
    roles = roles_of(daemon_set)
    taints = [agent.taint for agent in roles]
    # A new cluster's nodes have both taints, so unless one agent tolerates both, neither starts.
    if NETWORK_PLUGIN in roles or CLOUD_CONTROLLER_MANAGER in roles:
        taints += [NOT_READY, UNINITIALIZED]
    return list(dict.fromkeys(taints))


def _names(daemon_set: DaemonSet) -> Iterator[str]:
    yield daemon_set.name
    yield from filter(None, map(daemon_set.pod_labels.get, _NAME_LABELS))
    yield from (container.name for container in daemon_set.pod.containers)
