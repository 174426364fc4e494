"""What a reader with no rights is told does not depend on what the cluster's things are called."""

import re
from dataclasses import replace

import pytest

from tests.support.generated_clusters import POOL_TAINTS, GeneratedCluster
from tests.support.judging import NOW, affinity, exists, expression, policy, rule
from tests.support.pools import POOL
from tests.support.snapshots import state_of
from webhook.analysis.audit.whole_cluster import audit
from webhook.checks.sdk.registry import check_names
from webhook.kube.daemonset import DaemonSet
from webhook.policy.change import DaemonSetChange, Requester
from webhook.policy.finishing import finish
from webhook.policy.judge import judge
from webhook.report.findings import whole_message
from webhook.report.redaction import redacted
from webhook.results.needs import Needs

NEEDS = Needs(fix=("deny", "warn"))
# Numbers, words of our own messages, and values that a taint has too.
LABEL_VALUES = ["0", "1", "2", "3", "4711", "agent", "system", "true", "payments", "present"]
WORDS = ["a", "all", "it", "its", "missed", "no", "node", "nodes", "of", "on", "pool", "pods"]
WORDS += ["run", "taint", "the", "would", "must", "has", "set", "and", "to", "4", "5", "6"]
SECRET = re.compile(r"secret\d\d")
PORTS = [{"containerPort": 80, "hostPort": 80}]
RULES = [
    *(
        rule(check)
        for check in (
            "allowed-tolerations",
            "blanket-toleration",
            "blocked-nodes",
            "coverage",
            "dropped-nodes",
            "empty-coverage",
            "ineffective-placement",
            "one-per-node",
            "required-priority-class",
            "stalled-rollout",
        )
    ),
    rule("coverage", name="each-customer", per="customer", min=2, max=2),
    rule("daemon-overhead", max="10%"),
    rule("forbidden-nodes", nodes="closed"),
    rule("forbidden-toleration", taints=["dedicated"]),
    rule("mixed-platforms", keys=["customer"]),
    rule("only-nodes", sameLabel="customer"),
    rule("required-toleration", taints=["batch:NoSchedule"]),
    rule("running", **{"for": ["*/daemon"]}),
    rule("starts-first", taints=["gate"], **{"for": ["*/daemon"]}),
    rule("startup-deadlock", taints=["gate"]),
]


class NamedCluster(GeneratedCluster):
    """The same cluster for a seed, with these label values, and names of nodes and namespaces."""

    def __init__(self, seed, values, names):
        super().__init__(seed)
        random = self.random
        *self.customers, web, gpu, payments, batch = values
        self.pool_names = dict(zip(sorted(POOL_TAINTS), (web, gpu, payments, batch), strict=True))
        for raw in self.pools:
            raw["metadata"]["name"] = self.pool_names[raw["metadata"]["name"]]
            if random.random() < 0.7:
                labels = {"customer": random.choice(self.customers)}
                raw["spec"]["template"]["metadata"]["labels"] = labels
        for raw, name in zip(self.nodes, names[2:], strict=False):
            labels = raw["metadata"]["labels"]
            raw["metadata"]["name"] = labels["kubernetes.io/hostname"] = name
            labels |= {POOL: self.pool_names[labels[POOL]], "zone": "a", "vendor": "acmebank"}
            labels["customer"] = random.choice(self.customers)
        namespaces = ["shop", *names[:2]]
        self.daemon_sets = [self.written(f"{namespace}/daemon") for namespace in namespaces]
        for raw in self.daemon_sets:
            counts = {"currentNumberScheduled": 2, "numberReady": random.choice([0, 2])}
            raw["status"] = {"desiredNumberScheduled": 2, **counts}
        self.others = list(map(self.namespace, namespaces))
        self.others[0]["metadata"]["labels"]["customer"] = random.choice(self.customers)
        self.policy = policy(
            *random.sample(RULES, random.choice([1, 2, 4, len(RULES)])),
            nodeSets={"closed": f"{POOL}={self.pool_names['payments']}"},
            agents={"pair": [f"{namespace}/daemon" for namespace in random.sample(namespaces, 2)]},
        )

    def written(self, name):
        raw, random = self.daemon_set(name), self.random
        pod = raw["spec"]["template"]["spec"]
        keys = [POOL, "customer", "custommer", "kubernetes.io/hostname"]
        selectors = [{random.choice(keys): "unheard"}, {"vendor": "acmebenk"}, {"zone": "a"}]
        pod["nodeSelector"] = random.choice([{}, {}, {}, *selectors])
        excluded = affinity([expression("customer", random.choice(["Exists", "DoesNotExist"]))])
        pod["affinity"] = random.choice([{}, {}, {}, excluded])
        pod["containers"][0]["ports"] = random.choice([[], PORTS])
        pod["tolerations"] += random.choice([[], [], [exists("dedicatd")]])
        return raw

    def results(self):
        """Of a create, an update and a deletion, and for the Events of an audit."""
        cluster = state_of(*self.objects).cluster
        old, new = map(DaemonSet.model_validate, (self.daemon_sets[0], self.written("shop/daemon")))
        create = DaemonSetChange(daemon_set=new, requester=Requester("editor"))
        deletion = replace(create, daemon_set=old, deleted=True)
        for change in (create, replace(create, old=old), deletion):
            yield finish(judge(self.policy, cluster, change, NOW), NEEDS), change.old
        for audited in audit(self.policy, cluster, NOW, NEEDS, namespace="shop").daemon_sets:
            yield audited.result, None

    def texts(self):
        """For a reader who may list nodes, and for one who may not."""
        results = list(self.results())
        assert [fault for result, _ in results for fault in result.faults] == []
        whole = "\n".join(whole_message(result) for result, _ in results)
        return whole, "\n".join(whole_message(redacted(*judged)) for judged in results)


def with_plain_secrets(seed):
    secrets = [f"secret{number:02}" for number in range(21)]
    return NamedCluster(seed, secrets[:7], secrets[7:])


@pytest.mark.parametrize("seed", range(60))
def test_no_name_or_value_shows_whatever_it_is_called(seed):
    _, public = with_plain_secrets(seed).texts()
    assert not SECRET.search(public)
    assert "acmebank" not in public

    # Sorted as the plain ones are, since the order of lines follows that of names.
    random = GeneratedCluster(seed).random
    values, names = sorted(random.sample(LABEL_VALUES, 7)), sorted(random.sample(WORDS, 14))
    assert NamedCluster(seed, values, names).texts()[1] == public


def test_the_clusters_try_every_check_and_have_something_to_hide():
    assert {written["check"] for written in RULES} == set(check_names())
    assert any(SECRET.search(with_plain_secrets(seed).texts()[0]) for seed in range(5))
