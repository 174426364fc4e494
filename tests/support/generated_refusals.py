"""Seeded namespaces and pods for Pod Security, quotas and ServiceAccounts.

Most pods start out as `restricted` wants them and get a few changes, so that one field decides.
"""

from tests.support.blocking import REQUIRED, daemon_set, manifest, priority_class, runtime_class

SYSTEM_CLASSES = ["system-node-critical", "system-cluster-critical"]
CLUSTER_OBJECTS = [
    priority_class("usual", 10, globalDefault=True),
    priority_class("high", 1000),
    runtime_class("sandbox", overhead={"podFixed": {"cpu": "100m", "memory": "64Mi"}}),
    runtime_class("trusted"),
]
_ENFORCE = "pod-security.kubernetes.io/enforce"
_VERSIONS = (0, 7, 8, 18, 19, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 99)
_CPU = ("0", "100m", "250m", "1")
_MEMORY = ("0", "64Mi", "100M", "1Gi")
_HARD = {
    **dict.fromkeys(("pods", "count/pods"), ("0", "2", "4", "50")),
    **dict.fromkeys(("cpu", "requests.cpu", "limits.cpu"), ("200m", "1", "3", "40")),
    **dict.fromkeys(("memory", "requests.memory", "limits.memory"), ("128Mi", "1G", "3Gi", "90Gi")),
    **dict.fromkeys(
        ("ephemeral-storage", "requests.ephemeral-storage", "limits.ephemeral-storage"),
        ("0", "1Gi", "3Gi"),
    ),
    **dict.fromkeys(("hugepages-2Mi", "requests.hugepages-2Mi"), ("0", "4Mi", "10Mi")),
    **dict.fromkeys(("requests.example.com/gpu", "limits.example.com/gpu"), ("0", "1", "3")),
    "secrets": ("0",),
}
# The API server lets a quota with scopes limit only these.
_SCOPED = [name for name in _HARD if name.rpartition(".")[2] in ("pods", "cpu", "memory")]
_PROFILES = (
    {"type": "RuntimeDefault"},
    {"type": "Unconfined"},
    {"type": "Localhost", "localhostProfile": "mine"},
    None,
)
_SHARED = {
    "runAsNonRoot": (True, False, None),
    "runAsUser": (0, 1000),
    "seccompProfile": _PROFILES,
    "appArmorProfile": _PROFILES,
    "seLinuxOptions": (
        *({"type": each} for each in ("container_t", "container_engine_t", "spc_t")),
        *({"type": each} for each in ("container_init_t", "container_kvm_t")),
        *({field: "s0"} for field in ("user", "role", "level")),
    ),
}
_OF_CONTAINER = _SHARED | {
    "allowPrivilegeEscalation": (True, None),
    "capabilities": (
        None,
        {"drop": ["all"]},
        {"drop": ["NET_RAW"]},
        *(
            {"drop": ["ALL"], "add": [each]}
            for each in ("NET_BIND_SERVICE", "CHOWN", "SYS_CHROOT", "NET_RAW", "CAP_KILL")
        ),
    ),
}
_SYSCTLS = (
    "kernel.shm_rmid_forced",
    "kernel/shm_rmid_forced",
    "kernel.msgmax",
    *(
        f"net.ipv4.{each}"
        for each in (
            *("ip_local_port_range", "tcp_syncookies", "ping_group_range", "tcp_fin_timeout"),
            *("ip_unprivileged_port_start", "ip_local_reserved_ports", "tcp_rmem", "tcp_wmem"),
            *("tcp_keepalive_time", "tcp_keepalive_intvl", "tcp_keepalive_probes"),
            *("tcp_notsent_lowat", "tcp_slow_start_after_idle"),
        )
    ),
)
_VOLUMES = (
    {},
    {"hostPath": {"path": "/var/log"}},
    {"hostPath": {"path": "/run"}},
    {"nfs": {"server": "nfs.example.com", "path": "/"}},
    {"gitRepo": {"repository": "example.com/repo"}},
    {"configMap": {"name": "settings"}},
    {"secret": {"secretName": "key"}},
    {"csi": {"driver": "example.com"}},
    {"downwardAPI": {}},
    {"projected": {"sources": []}},
    {"persistentVolumeClaim": {"claimName": "data"}},
)
_ANNOTATIONS = (
    "container.apparmor.security.beta.kubernetes.io/c0",
    "container.seccomp.security.alpha.kubernetes.io/c0",
    "container.seccomp.security.alpha.kubernetes.io/absent",
    "seccomp.security.alpha.kubernetes.io/pod",
)


def namespace_objects(random, name):
    """A Namespace, and then what is in it. A quota comes with the status that it should get."""
    labels, inside = {}, {"namespace": name}
    if level := random.choice([None, *["privileged", "baseline", "restricted"] * 2]):
        labels[_ENFORCE] = level
    if random.random() < 0.7:
        labels[f"{_ENFORCE}-version"] = random.choice(["latest", f"v1.{random.choice(_VERSIONS)}"])
    objects = [manifest("v1", "Namespace", name, {"labels": labels})]
    objects += [manifest("v1", "ServiceAccount", each, inside) for each in ("default", "agent")]
    if random.random() < 0.25:
        item = {"type": "Container", random.choice(["default", "defaultRequest"]): {"cpu": "1"}}
        objects.append(manifest("v1", "LimitRange", "defaults", inside, spec={"limits": [item]}))
    for number in range(random.choice([0, 1, 1, 2, 3])):
        spec = _quota(random)
        used = {key: random.choice(["0", "0", _HARD[key][0]]) for key in spec["hard"]}
        status = {"hard": spec["hard"], "used": used}
        objects.append(
            manifest("v1", "ResourceQuota", f"q{number}", inside, spec=spec, status=status)
        )
    return objects


def _quota(random):
    scopes = random.choice(
        [
            *[[]] * 5,
            *[["PriorityClass"]] * 3,
            *([each] for each in ("BestEffort", "NotBestEffort", "Terminating", "NotTerminating")),
            ["CrossNamespacePodAffinity"],
            ["NotBestEffort", "PriorityClass"],
        ]
    )
    names = ["pods"] if "BestEffort" in scopes else _SCOPED if scopes else list(_HARD)
    chosen = random.sample(names, min(len(names), random.randint(1, 3)))
    spec = {"hard": {name: random.choice(_HARD[name]) for name in chosen}}
    for scope in scopes:
        expression = {"scopeName": scope, "operator": "Exists"}
        if scope == "PriorityClass":
            expression["operator"] = random.choice(["In", "In", "NotIn", "Exists", "DoesNotExist"])
            if expression["operator"].endswith("In"):
                expression["values"] = random.sample(["usual", "high", *SYSTEM_CLASSES], 2)
        if expression["operator"] == "Exists" and random.random() < 0.5:
            spec.setdefault("scopes", []).append(scope)
        else:
            selector = spec.setdefault("scopeSelector", {"matchExpressions": []})
            selector["matchExpressions"].append(expression)
    return spec


def generated_daemon_set(random, name, namespace):
    """The API server finds a few of these invalid."""
    spec = {
        "containers": [_container(random, f"c{n}") for n in range(random.choice([1, 1, 2]))],
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
    }
    if random.random() < 0.3:
        sidecar = {"restartPolicy": "Always"}
        spec["initContainers"] = [
            _container(random, f"i{n}") | random.choice([{}, sidecar])
            for n in range(random.randint(1, 2))
        ]
    for chance, field, values in (
        (0.25, "priorityClassName", ["high", *SYSTEM_CLASSES]),
        (0.15, "runtimeClassName", ["sandbox", "sandbox", "trusted"]),
        (0.15, "serviceAccountName", ["agent", "agent", "default", "absent"]),
        (0.03, "serviceAccount", ["agent", "absent"]),
        (0.1, "resources", [{"requests": {"cpu": "4"}}, {"limits": {"cpu": "5", "memory": "6Gi"}}]),
        (0.2, "affinity", [_affinity(random)]),
    ):
        if random.random() < chance:
            spec[field] = random.choice(values)
    annotations = {}
    for _ in range(random.choice([0, 0, 1, 1, 1, 2, 3])):
        _change_security(random, spec, annotations)
    if random.random() < 0.06:
        _make_for_windows(random, spec)
    return daemon_set(name, namespace=namespace, annotations=annotations, **spec)


def _container(random, name):
    requests, limits = {}, {}
    for resource, sizes in (("cpu", _CPU), ("memory", _MEMORY), ("ephemeral-storage", ["1Gi"])):
        low, high = sorted(random.choices(range(len(sizes)), k=2))
        if random.random() < (0.65 if sizes[1:] else 0.2):
            requests[resource] = sizes[low]
        if random.random() < (0.55 if sizes[1:] else 0.2):
            limits[resource] = sizes[high]
    if "memory" in limits and random.random() < 0.25:
        limits |= random.choice([{"example.com/gpu": "1"}, {"hugepages-2Mi": "4Mi"}])
    return {
        "name": name,
        "image": "example.com/app",
        "resources": {"requests": requests, "limits": limits} if random.random() < 0.85 else {},
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }


def _affinity(random):
    term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"a": "b"}}}
    term |= random.choice([{}, {"namespaces": ["other"]}, {"namespaceSelector": {}}])
    preferred = {
        REQUIRED.replace("required", "preferred"): [{"weight": 1, "podAffinityTerm": term}]
    }
    rule = random.choice(["podAffinity", "podAntiAffinity"])
    return {rule: random.choice([{REQUIRED: [term]}, preferred])}


def _change_security(random, spec, annotations):
    container = random.choice(spec["containers"] + spec.get("initContainers", []))
    context = container["securityContext"]
    match random.randrange(16):
        case 0:
            spec[random.choice(["hostNetwork", "hostPID", "hostIPC"])] = random.random() < 0.8
            container["ports"] = random.choice([[], [{"containerPort": 80}]])
        case 1:
            container["ports"] = [{"containerPort": 81, "hostPort": random.choice([0, 81])}]
        case 2:
            context |= {"privileged": random.random() < 0.8, "allowPrivilegeEscalation": None}
        case 3 | 4:
            spec["volumes"] = [{"name": f"v{n}", **random.choice(_VOLUMES)} for n in range(2)]
        case 5:
            spec["securityContext"]["sysctls"] = [{"name": random.choice(_SYSCTLS), "value": "1"}]
        case 6:
            spec["hostUsers"] = False
            context["procMount"] = random.choice(["Unmasked", "Unmasked", "Default"])
        case 7:
            values = ["runtime/default", "localhost/mine", "unconfined", "unconfined"]
            annotations[random.choice(_ANNOTATIONS)] = random.choice(values)
            spec["securityContext"].pop("seccompProfile", None)
        case 8:
            action = {"port": 80, "host": random.choice(["", "db.example.com", "db.example.com"])}
            handler = {random.choice(["httpGet", "tcpSocket"]): action}
            field = random.choice(["livenessProbe", "readinessProbe", "startupProbe", "lifecycle"])
            hook = random.choice(["postStart", "preStop"])
            spec["containers"][-1][field] = {hook: handler} if field == "lifecycle" else handler
        case 9 | 10 | 11:
            field = random.choice(list(_SHARED))
            spec["securityContext"][field] = random.choice(_SHARED[field])
        case _:
            field = random.choice(list(_OF_CONTAINER))
            context[field] = random.choice(_OF_CONTAINER[field])


def _make_for_windows(random, spec):
    spec.pop("resources", None)
    spec |= {"os": {"name": "windows"}, "securityContext": {"runAsNonRoot": True}}
    for container in spec["containers"] + spec.get("initContainers", []):
        container["securityContext"] = {}
    if random.random() < 0.5:
        spec["hostNetwork"] = True
        spec["securityContext"]["windowsOptions"] = {"hostProcess": True}
