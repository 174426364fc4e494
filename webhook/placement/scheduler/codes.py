"""The codes of blocking causes. They appear in JSON output, so they never change."""

# From the template and the nodes alone
OS_MISMATCH = "os-mismatch"
EXCEEDS_ALLOCATABLE = "exceeds-allocatable"
SCHEDULING_GATES = "scheduling-gates"
TIME_LIMITED_TOLERATION = "time-limited-toleration"

# The API server refuses the pod
MISSING_RUNTIME_CLASS = "missing-runtime-class"
MISSING_PRIORITY_CLASS = "missing-priority-class"
PRIORITY_MISMATCH = "priority-mismatch"
OVERHEAD_MISMATCH = "overhead-mismatch"
SELECTOR_CONFLICT = "selector-conflict"
LIMIT_RANGE = "limit-range"
POD_SECURITY = "pod-security"
RESOURCE_QUOTA = "resource-quota"
POD_RESOURCES = "pod-resources"
MISSING_SERVICE_ACCOUNT = "missing-service-account"
REFUSALS = (
    MISSING_RUNTIME_CLASS,
    MISSING_PRIORITY_CLASS,
    PRIORITY_MISMATCH,
    OVERHEAD_MISMATCH,
    SELECTOR_CONFLICT,
    LIMIT_RANGE,
    POD_SECURITY,
    RESOURCE_QUOTA,
    POD_RESOURCES,
    MISSING_SERVICE_ACCOUNT,
)

# A chart often creates what is missing a moment after the DaemonSet that names it
MAY_FOLLOW = (MISSING_RUNTIME_CLASS, MISSING_PRIORITY_CLASS, MISSING_SERVICE_ACCOUNT)

# The scheduler leaves it Pending
RUNTIME_CLASS_SELECTOR = "runtime-class-selector"
NAMESPACE_SELECTOR = "namespace-selector"
HOST_PORT = "host-port"
NO_ROOM = "no-room"
POD_LIMIT = "pod-limit"
POD_AFFINITY = "pod-affinity"
POD_ANTI_AFFINITY = "pod-anti-affinity"
TOPOLOGY_SPREAD = "topology-spread"
MISSING_FEATURE = "missing-feature"

# Another DaemonSet has what the pod needs
RIVALRIES = (HOST_PORT, NO_ROOM, POD_LIMIT)

# The node refuses it
VIRTUAL_NODE = "virtual-node"
NODE_PRESSURE = "node-pressure"

# Several of the above interact, so the order of scheduling decides which pods run
SCHEDULING_ORDER = "scheduling-order"
