"""Small clusters with every state of node, and changes to them, made from a seed."""

import copy
from random import Random

from tests.support.judging import affinity, containers, exists, expression, manifest, node
from tests.support.pools import ARCH, POOL, node_pool

POOL_TAINTS = {
    "web": [],
    "gpu": ["nvidia.com/gpu=present:NoSchedule"],
    "payments": ["dedicated=payments:NoExecute"],
    "batch": ["batch:NoSchedule"],
}
PASSING_TAINTS = [
    "karpenter.sh/unregistered:NoExecute",
    "node.cloudprovider.kubernetes.io/uninitialized=true:NoSchedule",
    "node.kubernetes.io/not-ready:NoSchedule",
    "node.kubernetes.io/unschedulable:NoSchedule",
    "ToBeDeletedByClusterAutoscaler=1:NoSchedule",
]
NAMESPACES = ["logging", "security", "shop"]

POLICY = {
    "version": 1,
    "discoverPools": True,
    "nodeSets": {"payments": f"{POOL}=payments"},
    "rules": [
        {"name": "everywhere", "check": "coverage", "for": ["security/*"], "nodes": "linux"},
        {"name": "half", "check": "coverage", "for": ["logging/*"], "min": "50%"},
        {"name": "keep-off", "check": "forbidden-nodes", "for": ["shop/*"], "nodes": "payments"},
        {"name": "drops", "check": "dropped-nodes"},
        {"name": "somewhere", "check": "empty-coverage"},
        {"name": "can-start", "check": "blocked-nodes", "action": "deny"},
        {"name": "blanket", "check": "blanket-toleration", "action": "warn"},
    ],
}


class GeneratedCluster:
    def __init__(self, seed):
        self.random = random = Random(seed)
        names = ["web", *random.sample(sorted(POOL_TAINTS.keys() - {"web"}), 2)]
        self.pools = [self.pool(name, POOL_TAINTS[name]) for name in names]
        # The last pool may be at zero.
        self.nodes = [
            self._node(name, number)
            for name, least in zip(names, (2, 1, 0), strict=True)
            for number in range(random.randint(least, 4))
        ]
        self.daemon_sets = [self.daemon_set(f"{namespace}/agent") for namespace in NAMESPACES]
        self.others = [self.namespace(name) for name in NAMESPACES]
        self.others += [self.quota(name) for name in NAMESPACES if random.random() < 0.2]

    @property
    def objects(self):
        return [*self.nodes, *self.pools, *self.daemon_sets, *self.others]

    def having(self, **lists):
        other = copy.copy(self)
        vars(other).update(lists)
        return other

    def pool(self, name, taints):
        zones = expression("zone", "In", "a", "b")
        return node_pool(name, zones, expression(ARCH, "In", "amd64"), taints=taints)

    def _node(self, pool, number):
        random = self.random
        labels = {POOL: pool, ARCH: "amd64", "zone": random.choice("ab")}
        passing = [random.choice(PASSING_TAINTS)] if number and random.random() < 0.4 else []
        taints = *POOL_TAINTS[pool], *passing
        return node(f"{pool}-{number}", labels, *taints, cpu=random.choice("1488"))

    def daemon_set(self, name):
        random = self.random
        keys = [key for key in ("nvidia.com/gpu", "dedicated", "batch") if random.random() < 0.6]
        pod = {
            "tolerations": [exists(None)] if random.random() < 0.15 else list(map(exists, keys)),
            "containers": containers(
                resources={"requests": {"cpu": random.choice(["100m", "100m", "600m", "2"])}}
            ),
        }
        if random.random() < 0.3:
            pod["nodeSelector"] = random.choice([{"zone": "a"}, {POOL: "web"}, {"zone": "c"}])
        if random.random() < 0.2:
            pod["affinity"] = affinity([expression(POOL, "NotIn", "gpu")])
        if random.random() < 0.2:
            pod["hostPID"] = True
        return manifest(name, **pod)

    def namespace(self, name):
        level = self.random.choice(["privileged", "privileged", "baseline"])
        metadata = {"name": name, "labels": {"pod-security.kubernetes.io/enforce": level}}
        return {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}

    def quota(self, namespace):
        hard = {"pods": str(self.random.randint(1, 6))}
        return {
            "apiVersion": "v1",
            "kind": "ResourceQuota",
            "metadata": {"name": "pods", "namespace": namespace},
            "spec": {"hard": hard},
            "status": {"hard": hard, "used": {"pods": "0"}},
        }
