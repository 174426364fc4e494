"""Seeded cases for the scheduler: a few nodes, the pods on them, and one DaemonSet to place.

Many cases share a cluster, so all that a case selects by carries its name.
"""

PRIORITIES = {"low": -10, "middle": 100, "high": 1000, "patient": 1000}
HOSTNAME = "kubernetes.io/hostname"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
GPU = "example.com/gpu"

# Few and round, so that sums often land exactly on a node's size, or just past it.
SIZES = {
    "cpu": ["0", "100m", "0.25", "500m", "500m", "0.5001", "1", "1500m"],
    "memory": ["100m", "64Mi", "256Mi", "0.5Gi", "512Mi", "536870913", "1G", "1e9", "1Gi"],
    "ephemeral-storage": ["1Gi", "5G"],
}


def priority_classes():
    return [
        {
            "apiVersion": "scheduling.k8s.io/v1",
            "kind": "PriorityClass",
            "metadata": {"name": name},
            "value": value,
            "preemptionPolicy": "Never" if name == "patient" else "PreemptLowerPriority",
        }
        for name, value in PRIORITIES.items()
    ]


class Case:
    """`objects`, then `pods`, then `holder` are there before `daemon_set` is created."""

    def __init__(self, random, name, theme):
        self.random = random
        self.name = name
        self.zone, self.rack = f"{name}.example.com/zone", f"{name}.example.com/rack"
        self.nodes = [self._node(f"{name}-{number}") for number in range(random.randint(3, 6))]
        self.namespace = self._object("v1", "Namespace", labels={"team": name})
        self.next_door = self._object("v1", "Namespace", f"{name}-next-door")
        self.objects = [self.namespace, self.next_door, *self.nodes]
        self.pods = []
        self.holder = None
        self.daemon_set = self._daemon_set("subject")
        self.spec = self.daemon_set["spec"]["template"]["spec"]

        themes = [theme, *random.sample(THEMES, random.choice([0, 0, 1, 1, 2]))]
        for each in dict.fromkeys(themes):
            each(self)

    def namespaces(self):
        return [self.name, self.next_door["metadata"]["name"]] if self.pods else [self.name]

    def has_sidecar_ports(self):
        specs = [self.spec, *(pod["spec"] for pod in self.pods)]
        specs += [self.holder["spec"]["template"]["spec"]] if self.holder else []
        return any("ports" in each for spec in specs for each in spec.get("initContainers", ()))

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, *options):
        return self.random.choice(options)

    def _object(self, version, kind, name=None, **metadata):
        metadata["name"] = name or self.name
        return {"apiVersion": version, "kind": kind, "metadata": metadata}

    def _node(self, name):
        labels = {"case": self.name, HOSTNAME: name, "pool": self.pick("a", "a", "b")}
        if self.chance(0.9):
            labels[self.zone] = self.pick("x", "x", "y", "z")
        if self.chance(0.9):
            labels[self.rack] = self.pick("1", "2")
        allocatable = {
            "cpu": self.pick("1", "1500m", "2", "4"),
            "memory": self.pick("1Gi", "1G", "2Gi", "4Gi"),
            "ephemeral-storage": self.pick("5G", "20Gi"),
            "pods": "110",
        }
        if self.chance(0.6):
            allocatable[GPU] = self.pick("0", "1", "2")
        taints = [{"key": "reserved", "effect": "NoSchedule"}] if self.chance(0.1) else []
        return self._object("v1", "Node", name, labels=labels) | {
            "spec": {"taints": taints},
            "status": {"allocatable": allocatable, "capacity": allocatable},
        }

    def _spec(self):
        spec = {"containers": [container("main")], "terminationGracePeriodSeconds": 0}
        if self.chance(0.6):
            spec["priorityClassName"] = self.pick(*PRIORITIES, "high", "system-node-critical")
        return spec

    def _daemon_set(self, name):
        labels = {"app": f"{self.name}-{name}", "tier": "agent"}
        spec = self._spec() | {"nodeSelector": {"case": self.name}}
        return self._object("apps/v1", "DaemonSet", name, namespace=self.name) | {
            "spec": {
                "selector": {"matchLabels": labels},
                "template": {"metadata": {"labels": labels}, "spec": spec},
            }
        }

    def add_pods(self, least, most):
        """Bound to their nodes from the start, whether or not they fit."""
        pods = []
        for _ in range(self.random.randint(least, most)):
            labels = {
                "app": f"{self.name}-{self.pick('web', 'web', 'db')}",
                "tier": self.pick("agent", "other"),
            }
            namespace = self.pick(self.namespace, self.namespace, self.next_door)["metadata"][
                "name"
            ]
            name = f"pod-{len(self.pods)}"
            pod = self._object("v1", "Pod", name, namespace=namespace, labels=labels)
            pod["spec"] = self._spec() | {"nodeName": self.pick(*self.nodes)["metadata"]["name"]}
            if self.chance(0.08):
                pod["status"] = {"phase": self.pick("Succeeded", "Failed")}
            elif self.chance(0.06):
                # With no kubelet it stays, so whoever preempted it would wait for ever.
                pod["spec"]["priorityClassName"] = "system-node-critical"
                pod["metadata"]["deletionGracePeriodSeconds"] = 3600
            self.pods.append(pod)
            pods.append(pod)
        return [pod["spec"] for pod in pods]

    # Parts

    def resources(self):
        resources = {"requests": {}, "limits": {}}
        for name, sizes in SIZES.items():
            if self.chance(0.15 if name == "ephemeral-storage" else 0.6):
                side = self.pick("requests", "requests", "limits")
                resources[side][name] = self.pick(*sizes)
                if side == "requests" and self.chance(0.3):
                    resources["limits"][name] = "2" if name == "cpu" else "8Gi"
        if self.chance(0.1):
            resources["limits"][GPU] = self.pick("1", "2")
        return resources

    def fill(self, spec):
        spec["containers"][0]["resources"] = self.resources()
        if self.chance(0.3):
            spec["containers"].append(
                container(f"extra-{len(spec['containers'])}", resources=self.resources())
            )
        for _ in range(self.pick(0, 0, 1, 2, 3)):
            self.add_init_container(spec, resources=self.resources())

    def add_init_container(self, spec, **fields):
        containers = spec.setdefault("initContainers", [])
        if self.chance(0.5):
            fields["restartPolicy"] = "Always"
        containers.append(container(f"init-{len(containers)}", **fields))

    def open_port(self, spec):
        number = self.pick(*[9100] * 7, 53)
        port = {"containerPort": number, "protocol": self.pick(*["TCP"] * 7, "UDP")}
        if self.chance(0.35):
            spec["hostNetwork"] = True
        elif self.chance(0.9):
            port["hostPort"] = number
        if self.chance(0.4):
            port["hostIP"] = self.pick("0.0.0.0", "127.0.0.1", "127.0.0.2", "::")
        if self.chance(0.15):
            self.add_init_container(spec, ports=[port])
        else:
            spec["containers"][0]["ports"] = [port]

    def selector(self, *apps):
        app = f"{self.name}-{self.pick(*apps)}"
        others = [app, f"{self.name}-{self.pick(*apps)}"]
        expression = {"key": "app", "operator": "In", "values": others}
        return self.pick({"matchLabels": {"app": app}}, {"matchExpressions": [expression]})

    def add_terms(self, spec, kind, *apps):
        terms = []
        for _ in range(self.pick(1, 1, 1, 2)):
            key = self.pick(self.zone, self.zone, self.rack, HOSTNAME)
            term = {"topologyKey": key, "labelSelector": self.selector(*apps)}
            term |= self.pick(
                *[{}] * 4,
                {"namespaces": [self.name, f"{self.name}-next-door"]},
                {"namespaces": [f"{self.name}-next-door"]},
                {"namespaceSelector": {}},
                {"namespaceSelector": {"matchLabels": {"team": self.name}}},
            )
            if self.chance(0.2):
                term[self.pick("matchLabelKeys", "mismatchLabelKeys")] = ["tier"]
            terms.append(term)
        spec.setdefault("affinity", {})[kind] = {REQUIRED: terms}

    # Themes

    def large_requests(self):
        self.fill(self.spec)

    def pod_level_resources(self):
        self.spec["containers"][0].setdefault(
            "resources", self.pick({}, {"requests": {"cpu": "1"}})
        )
        self.spec["resources"] = self.pick(
            {"requests": {"cpu": "2", "memory": "2Gi"}},
            {"limits": {"cpu": "2", "memory": "2Gi"}},
            {"requests": {"memory": "2Gi"}, "limits": {"cpu": "4"}},
        )

    def crowded_nodes(self):
        self.spec["containers"][0]["resources"] = {
            "requests": {"cpu": self.pick("250m", "500m", "1"), "memory": "512Mi"}
        }
        for spec in self.add_pods(4, 9):
            self.fill(spec)

    def full_nodes(self):
        for node in self.nodes:
            node["status"]["allocatable"]["pods"] = self.pick("1", "1", "2", "3")
        self.add_pods(3, 7)

    def ports_of_pods(self):
        # One holder a node. A kubelet would refuse a second pod with the same port, and the
        # scheduler, which never expects one, frees the port when it preempts either.
        holders = {spec["nodeName"]: spec for spec in self.add_pods(3, 6)}
        for spec in (self.spec, *holders.values()):
            self.open_port(spec)

    def ports_of_a_daemon_set(self):
        self.holder = self._daemon_set("holder")
        spec = self.holder["spec"]["template"]["spec"]
        if self.chance(0.5):
            spec["nodeSelector"]["pool"] = "a"
        if self.chance(0.3):
            spec["containers"][0]["resources"] = {"requests": {"cpu": "1600m"}}
        self.open_port(spec)
        self.open_port(self.spec)

    def daemon_sets_add_up(self):
        self.holder = self._daemon_set("holder")
        for spec in (self.spec, self.holder["spec"]["template"]["spec"]):
            spec["containers"][0]["resources"] = {"requests": {"cpu": self.pick("600m", "900m")}}
        for node in self.nodes:
            node["status"]["allocatable"]["pods"] = self.pick("1", "2", "110")

    def runtime_class(self):
        self.spec["runtimeClassName"] = self.name
        scheduling = {"nodeSelector": {"pool": "a"} if self.chance(0.7) else {}}
        if self.chance(0.5):
            scheduling["tolerations"] = [{"key": "reserved", "operator": "Exists"}]
        overhead = {"cpu": self.pick("250m", "1", "1100m"), "memory": self.pick("120Mi", "1G")}
        self.objects.append(
            self._object("node.k8s.io/v1", "RuntimeClass")
            | {"handler": "sandbox", "scheduling": scheduling}
            | ({"overhead": {"podFixed": overhead}} if self.chance(0.6) else {})
        )

    def namespace_selector(self):
        selector = self.pick("pool=a", "pool=a", f" pool = b ,case={self.name}", "", "pool in (a)")
        self.namespace["metadata"]["annotations"] = {
            "scheduler.alpha.kubernetes.io/node-selector": selector
        }

    def limit_range(self):
        item = self.pick(
            {"type": "Container", "defaultRequest": {"cpu": "1200m"}},
            {"type": "Container", "default": {"cpu": "750m", "memory": "1Gi"}},
            {"type": "Container", "max": {"cpu": "1500m"}},
            {"type": "Container", "min": {"memory": "512Mi"}},
            {"type": "Container", "maxLimitRequestRatio": {"cpu": "2"}},
            {"type": "Pod", "max": {"cpu": "2"}},
            {"type": "Pod", "min": {"cpu": "500m"}},
        )
        limit_range = self._object("v1", "LimitRange", namespace=self.name)
        self.objects.append(limit_range | {"spec": {"limits": [item]}})
        if self.chance(0.7):
            self.fill(self.spec)

    def pod_affinity(self):
        self.add_pods(1, 5)
        self.add_terms(self.spec, "podAffinity", "web", "web", "db", "subject")

    def pod_anti_affinity(self):
        self.add_pods(1, 4)
        self.add_terms(self.spec, "podAntiAffinity", "web", "db", "subject")

    def anti_affinity_of_others(self):
        for spec in self.add_pods(1, 3):
            self.add_terms(spec, "podAntiAffinity", "subject", "subject", "db")

    def spread(self):
        self.add_pods(0, 6)
        constraints = self.spec["topologySpreadConstraints"] = []
        for key in self.random.sample([self.zone, self.rack], self.pick(1, 1, 1, 1, 2)):
            constraint = {
                "topologyKey": key,
                "maxSkew": self.pick(1, 1, 1, 2),
                "whenUnsatisfiable": self.pick(*["DoNotSchedule"] * 9, "ScheduleAnyway"),
                "labelSelector": self.selector("subject", "subject", "web"),
                "nodeAffinityPolicy": self.pick("Honor", "Ignore", "Ignore"),
                "nodeTaintsPolicy": self.pick("Honor", "Ignore"),
            }
            if constraint["whenUnsatisfiable"] == "DoNotSchedule" and self.chance(0.4):
                constraint["minDomains"] = self.pick(2, 3, 4)
            if self.chance(0.15):
                constraint["matchLabelKeys"] = [self.pick("tier", "controller-revision-hash")]
            constraints.append(constraint)

    # Themes that block every node, and so hide any other

    def missing_runtime_class(self):
        self.spec["runtimeClassName"] = "absent"

    def missing_priority_class(self):
        self.spec["priorityClassName"] = "absent"

    def scheduling_gate(self):
        self.spec["schedulingGates"] = [{"name": "example.com/quota"}]

    def stated_priority(self):
        self.spec |= self.pick({"priority": 7}, {"priority": 1000}, {"preemptionPolicy": "Never"})

    def stated_overhead(self):
        self.spec["overhead"] = {"cpu": "250m"}

    def conflicting_selector(self):
        self.spec["nodeSelector"]["pool"] = self.nodes[0]["metadata"]["labels"]["pool"]
        self.namespace["metadata"]["annotations"] = {
            "scheduler.alpha.kubernetes.io/node-selector": "pool=c"
        }


THEMES = [
    Case.large_requests,
    Case.pod_level_resources,
    Case.crowded_nodes,
    Case.full_nodes,
    Case.ports_of_pods,
    Case.ports_of_a_daemon_set,
    Case.runtime_class,
    Case.namespace_selector,
    Case.limit_range,
    Case.pod_affinity,
    Case.pod_anti_affinity,
    Case.anti_affinity_of_others,
    Case.spread,
]
BLANKET_THEMES = [
    Case.missing_runtime_class,
    Case.missing_priority_class,
    Case.scheduling_gate,
    Case.stated_priority,
    Case.stated_overhead,
    Case.conflicting_selector,
]
# Cases take their main theme from here in turn, so that even a short run meets every one.
ROTATION = [*THEMES, *BLANKET_THEMES, *THEMES * 2, Case.spread, *[Case.ports_of_a_daemon_set] * 2]
ROTATION += [Case.daemon_sets_add_up] * 4


def container(name, **fields):
    return {"name": name, "image": "example.com/app", **fields}


def canary(name):
    """A node, and a DaemonSet that wants only that node."""
    labels = {"canary": name}
    node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}}
    node["status"] = {"allocatable": {"pods": "1"}}
    spec = {"containers": [container("main")], "nodeSelector": labels}
    return node, {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": spec},
        },
    }
