"""The fields of a DaemonSet, down to the parts that decide placement.

A type is the name of a struct, `[type]` for a list, `{type}` for a map, or one of the words below.
"""

from webhook.kube.affinity import PREFERRED_KEY, REQUIRED_KEY

TEXT = "text"
BOOL = "true or false"
INT = "a whole number"
INT_OR_TEXT = "a whole number or a percentage"
QUANTITY = "a quantity"
UNREAD = "unread"


def _each(field_type: str, names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), field_type)


STRUCTS: dict[str, dict[str, str]] = {
    "DaemonSet": {
        **_each(TEXT, "apiVersion kind"),
        "metadata": "Metadata",
        "spec": "DaemonSetSpec",
        "status": UNREAD,
    },
    "Metadata": {
        **_each(TEXT, "name namespace generateName uid resourceVersion selfLink"),
        **_each(TEXT, "creationTimestamp deletionTimestamp"),
        **_each(INT, "generation deletionGracePeriodSeconds"),
        **_each("{text}", "labels annotations"),
        **_each(UNREAD, "finalizers managedFields ownerReferences"),
    },
    "DaemonSetSpec": {
        **_each(INT, "minReadySeconds revisionHistoryLimit"),
        "selector": "LabelSelector",
        "template": "Template",
        "updateStrategy": "UpdateStrategy",
    },
    "UpdateStrategy": {"type": TEXT, "rollingUpdate": "RollingUpdate"},
    "RollingUpdate": _each(INT_OR_TEXT, "maxSurge maxUnavailable"),
    "Template": {"metadata": "Metadata", "spec": "PodSpec"},
    "PodSpec": {
        **_each(TEXT, "dnsPolicy hostname hostnameOverride nodeName preemptionPolicy"),
        **_each(TEXT, "priorityClassName restartPolicy runtimeClassName schedulerName"),
        **_each(TEXT, "serviceAccount serviceAccountName subdomain"),
        **_each(BOOL, "automountServiceAccountToken enableServiceLinks hostIPC hostNetwork"),
        **_each(BOOL, "hostPID hostUsers setHostnameAsFQDN shareProcessNamespace"),
        **_each(INT, "activeDeadlineSeconds priority terminationGracePeriodSeconds"),
        **_each(UNREAD, "dnsConfig ephemeralContainers hostAliases imagePullSecrets"),
        **_each(UNREAD, "readinessGates resourceClaims securityContext volumes"),
        **_each(UNREAD, "schedulingGroup workloadRef"),
        **_each("[Container]", "containers initContainers"),
        "affinity": "Affinity",
        "nodeSelector": "{text}",
        "os": "Named",
        "overhead": "{a quantity}",
        "resources": "Resources",
        "schedulingGates": "[Named]",
        "tolerations": "[Toleration]",
        "topologySpreadConstraints": "[Spread]",
    },
    "Named": {"name": TEXT},
    "Container": {
        **_each(TEXT, "name image imagePullPolicy restartPolicy workingDir"),
        **_each(TEXT, "terminationMessagePath terminationMessagePolicy"),
        **_each(BOOL, "stdin stdinOnce tty"),
        **_each("[text]", "args command"),
        **_each(UNREAD, "envFrom lifecycle livenessProbe readinessProbe startupProbe"),
        **_each(UNREAD, "resizePolicy restartPolicyRules securityContext"),
        **_each(UNREAD, "volumeDevices volumeMounts"),
        "env": "[Variable]",
        "ports": "[Port]",
        "resources": "Resources",
    },
    "Variable": {**_each(TEXT, "name value"), "valueFrom": UNREAD},
    "Port": {**_each(TEXT, "name protocol hostIP"), **_each(INT, "containerPort hostPort")},
    "Resources": {**_each("{a quantity}", "limits requests"), "claims": UNREAD},
    "Toleration": {**_each(TEXT, "key operator value effect"), "tolerationSeconds": INT},
    "Affinity": {
        "nodeAffinity": "NodeAffinity",
        **_each("PodAffinity", "podAffinity podAntiAffinity"),
    },
    "NodeAffinity": {REQUIRED_KEY: "NodeSelector", PREFERRED_KEY: "[PreferredTerm]"},
    "NodeSelector": {"nodeSelectorTerms": "[Term]"},
    "PreferredTerm": {"weight": INT, "preference": "Term"},
    "Term": _each("[Requirement]", "matchExpressions matchFields"),
    "Requirement": {**_each(TEXT, "key operator"), "values": "[text]"},
    "PodAffinity": {REQUIRED_KEY: "[PodTerm]", PREFERRED_KEY: "[PreferredPodTerm]"},
    "PreferredPodTerm": {"weight": INT, "podAffinityTerm": "PodTerm"},
    "PodTerm": {
        "topologyKey": TEXT,
        **_each("LabelSelector", "labelSelector namespaceSelector"),
        **_each("[text]", "namespaces matchLabelKeys mismatchLabelKeys"),
    },
    "LabelSelector": {"matchLabels": "{text}", "matchExpressions": "[Requirement]"},
    "Spread": {
        **_each(TEXT, "topologyKey whenUnsatisfiable nodeAffinityPolicy nodeTaintsPolicy"),
        **_each(INT, "maxSkew minDomains"),
        "labelSelector": "LabelSelector",
        "matchLabelKeys": "[text]",
    },
}

# Kubernetes adds fields to these in most releases, so an unknown one may just be new.
GROWING = frozenset(("PodSpec", "Container"))

# Wrong indentation leaves these inside a part that we do not read, where they have no effect.
PLACEMENT_FIELDS = frozenset(("affinity", "nodeSelector", "priorityClassName", "tolerations"))

# What people bring along from other kinds.
FOREIGN_FIELDS = {
    "replicas": "a DaemonSet has no replicas; it runs one pod on each node that it selects",
    "strategy": "a DaemonSet calls this updateStrategy",
    "taints": "taints belong to nodes; a pod has spec.template.spec.tolerations",
}
