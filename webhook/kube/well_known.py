"""Labels and taints whose meaning Kubernetes or a common platform has fixed."""

OS_LABEL = "kubernetes.io/os"
ARCH_LABEL = "kubernetes.io/arch"
HOSTNAME_LABEL = "kubernetes.io/hostname"
# Every kubelet of OpenShift sets it.
OPENSHIFT_LABEL = "node.openshift.io/os_id"

CONTROL_PLANE_KEYS = (
    "node-role.kubernetes.io/control-plane",
    "node-role.kubernetes.io/master",
    "node-role.kubernetes.io/controlplane",
)
VIRTUAL_NODE_SELECTORS = (
    "eks.amazonaws.com/compute-type=fargate",
    "type=virtual-kubelet",
    "node-role.kubernetes.io/virtual-node",  # OKE
)
# The nodes that GKE runs in Autopilot mode have one of these labels.
AUTOPILOT_LABELS = (
    ("cloud.google.com/autopilot-managed-node", "true"),
    ("cloud.google.com/compute-class", "autopilot"),
    ("cloud.google.com/compute-class", "autopilot-spot"),
)
# With the value "true", the node is vCluster's stand-in for a node of the host cluster.
VCLUSTER_FAKE_NODE_LABEL = "vcluster.loft.sh/fake-node"

# Labels whose value names a node's pool, the most telling first.
POOL_LABELS = (
    "karpenter.sh/nodepool",
    "cloud.google.com/gke-nodepool",
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "kubernetes.azure.com/agentpool",
    "agentpool",
    "kops.k8s.io/instancegroup",
    "doks.digitalocean.com/node-pool",
    "worker.gardener.cloud/pool",
    "nodepool",
    "node-pool",
    "pool",
)

DEPRECATED_LABELS = {
    "beta.kubernetes.io/os": OS_LABEL,
    "beta.kubernetes.io/arch": ARCH_LABEL,
    "beta.kubernetes.io/instance-type": "node.kubernetes.io/instance-type",
    "failure-domain.beta.kubernetes.io/zone": "topology.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/region": "topology.kubernetes.io/region",
}

# They say what an image can run on.
PLATFORM_LABELS = (OS_LABEL, ARCH_LABEL, "beta.kubernetes.io/os", "beta.kubernetes.io/arch")

# A node with one of these has not been given all of its labels yet.
JOINING_TAINTS = (
    "node.cloudprovider.kubernetes.io/uninitialized",
    "node.cluster.x-k8s.io/uninitialized",
    "karpenter.sh/unregistered",
)

# A node with one of these was in service, and is being drained or removed.
LEAVING_TAINTS = (
    "node.kubernetes.io/out-of-service",
    "node.cloudprovider.kubernetes.io/shutdown",
    "aws-node-termination-handler/*",
    "cloud.google.com/impending-node-termination",
    "cloud.google.com/not-target-gke-version",
    "karpenter.sh/disrupted",
    "karpenter.sh/disruption",
    "ToBeDeletedByClusterAutoscaler",
    "DeletionCandidateOfClusterAutoscaler",
    "autoscaling.gke.io/defrag-candidate",
    "baremetal.cluster.gke.io/maintenance",
    "cloud.google.com/maintenance-window-started",
    "remediator.kubernetes.azure.com/unschedulable",
    "remediator.aks.microsoft.com/unschedulable",
)

# The node controller sets one of these on every node whose Ready condition is not True.
NOT_READY_TAINT = "node.kubernetes.io/not-ready"
UNREACHABLE_TAINT = "node.kubernetes.io/unreachable"

# These tell of a node's condition.
CONDITION_TAINTS = (
    NOT_READY_TAINT,
    UNREACHABLE_TAINT,
    "node.kubernetes.io/disk-pressure",
    "node.kubernetes.io/memory-pressure",
    "node.kubernetes.io/pid-pressure",
    "node.kubernetes.io/unschedulable",
    "node.kubernetes.io/network-unavailable",
    "NodeWithImpairedVolumes",
    "UpdateInProgress",
    "node.gke.io/balloon-pod-resize",
    "status-taint.cluster-autoscaler.kubernetes.io/*",
)

# It is followed by NAMESPACE.NAME of the DaemonSet that the node waits for.
NIDHOGG_PREFIX = "nidhogg.uswitch.com/"
# A new node has one of these until some agent has started on it.
STARTUP_TAINTS = (
    "readiness.k8s.io/*",
    "startup-taint.cluster-autoscaler.kubernetes.io/*",
    "ignore-taint.cluster-autoscaler.kubernetes.io/*",
    "node.cilium.io/agent-not-ready",
    "cni.istio.io/not-ready",
    "node.gardener.cloud/critical-components-not-ready",
    "*.csi.aws.com/agent-not-ready",
    "*.csi.azure.com/agent-not-ready",
    f"{NIDHOGG_PREFIX}*",
)

TEMPORARY_TAINTS = (*JOINING_TAINTS, *LEAVING_TAINTS, *CONDITION_TAINTS, *STARTUP_TAINTS)

# These mark nodes for ordinary work, not a pool that is kept for one kind of it.
GENERAL_PURPOSE_TAINTS = (
    *CONTROL_PLANE_KEYS,
    ARCH_LABEL,
    "node-role.kubernetes.io/etcd",
    "node-role.kubernetes.io/infra",
    "node.kubernetes.io/os",
    "os",
    "cattle.io/os",
    "cloud.google.com/gke-spot",
    "cloud.google.com/gke-preemptible",
    "kubernetes.azure.com/scalesetpriority",
)

# Platforms give these different values, so a toleration should not name one.
TAINTS_OF_VARYING_VALUE = (
    "nvidia.com/gpu",
    "CriticalAddonsOnly",
    "ToBeDeletedByClusterAutoscaler",
    *CONTROL_PLANE_KEYS,
)

# Labels and annotations with which a pod or its namespace asks for a sidecar.
INJECTOR_KEYS = (
    "consul.hashicorp.com/connect-inject",
    "dapr.io/enabled",
    "istio-injection",
    "istio.io/rev",
    "kuma.io/sidecar-injection",
    "linkerd.io/inject",
    "sidecar.istio.io/inject",
    "sidecar.opentelemetry.io/inject",
    "vault.hashicorp.com/agent-inject",
)
