"""Generated pods go to a real API server, whose admission plugins must answer as we predict.

Each template is predicted from a snapshot of it, so a field that snapshots lose shows up too.
"""

import json
import re
from collections import Counter
from random import Random

import pytest

from tests.support.api_client import ApiError, object_path
from tests.support.blocking import cluster_of, manifest, node, none_of
from tests.support.differential import case_count
from tests.support.generated_refusals import (
    CLUSTER_OBJECTS,
    SYSTEM_CLASSES,
    generated_daemon_set,
    namespace_objects,
)
from tests.support.snapshots import state_of
from webhook.inputs.snapshots.format import snapshot_text
from webhook.kube import kinds
from webhook.placement.controller import place
from webhook.placement.conventions import Conventions, PodSecurityDefaults
from webhook.placement.scheduler import pod_security
from webhook.placement.scheduler.pod_security_standards import TABLE, violations
from webhook.placement.scheduler.predict import forecast

PODS_PER_NAMESPACE = 10
NODES = [node(f"n{n}", {"cloud.google.com/gke-nodepool": "main"}) for n in range(6)]
# The plugin's words for each row of our table.
ROWS = {
    "host namespaces": r"host namespaces \(",
    "privileged": r"privileged \(",
    "host process": r"hostProcess \(",
    "hostPath volumes": r'hostPath volumes \(|restricted volume types? [^)]*"hostPath"',
    "host ports": r"hostPort \(",
    "capabilities": r"(non-default|unrestricted) capabilities \(",
    "probe hosts": r"probe or lifecycle host \(",
    "AppArmor": r"forbidden AppArmor profiles? \(",
    "seccomp": r"seccompProfile \(",
    "SELinux": r"seLinuxOptions \(",
    "procMount": r"procMount \(",
    "sysctls": r"forbidden sysctls \(",
    "volume types": r'restricted volume types? [^)]*"(nfs|gitRepo)"',
    "privilege escalation": r"allowPrivilegeEscalation != false \(",
    "runAsNonRoot": r"runAsNonRoot != true \(",
    "runAsUser": r"runAsUser=0 \(",
}
# In the order in which the plugins run: the server's words, and ours.
REFUSALS = {
    "no account": (r"serviceaccount .* not found", "ServiceAccount"),
    "Pod Security": (r"violates PodSecurity", "Pod Security"),
    "unstated resources": (r"must specify", r"ResourceQuota \w+ requires"),
    "no quota for the class": (r"insufficient quota to match these scopes", "GKE admits"),
    "quota exceeded": (r"exceeded quota", r"ResourceQuota \w+ has room for none"),
}
DEFAULTS = PodSecurityDefaults("baseline", "v1.31", frozenset(["case-3"]), frozenset(["trusted"]))


@pytest.fixture(scope="module")
def control_plane_options(tmp_path_factory):
    security = {
        "apiVersion": "pod-security.admission.config.k8s.io/v1",
        "kind": "PodSecurityConfiguration",
        "defaults": {"enforce": DEFAULTS.enforce, "enforce-version": DEFAULTS.enforce_version},
        "exemptions": {
            "namespaces": [*DEFAULTS.exempt_namespaces],
            "runtimeClasses": [*DEFAULTS.exempt_runtime_classes],
        },
    }
    # The rule that GKE is known by.
    scope = {"scopeName": "PriorityClass", "operator": "In", "values": SYSTEM_CLASSES}
    quota = {
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "ResourceQuotaConfiguration",
        "limitedResources": [{"resource": "pods", "matchScopes": [scope]}],
    }
    plugins = {"PodSecurity": security, "ResourceQuota": quota}
    configuration = {
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "AdmissionConfiguration",
        "plugins": [{"name": name, "configuration": each} for name, each in plugins.items()],
    }
    path = tmp_path_factory.mktemp("admission") / "admission.json"
    path.write_text(json.dumps(configuration))
    flags = [f"--admission-control-config-file={path}"]
    return {"api_server_flags": flags, "service_accounts": True}


def create_all(api, objects):
    for each in objects:
        api.create(each)
        if "status" in each:  # No quota controller runs, so `used` can be anything.
            api.patch(f"{object_path(each)}/status", {"status": each["status"]})


def answer(api, daemon_set, name="pod", **query):
    """The refusal of one of its pods, or an empty text."""
    template = daemon_set["spec"]["template"]
    metadata = template["metadata"] | {"namespace": daemon_set["metadata"]["namespace"]}
    try:
        api.create(manifest("v1", "Pod", name, metadata, spec=template["spec"]), **query)
    except ApiError as error:
        return error.message
    return ""


def wait_for_the_plugins(plane):
    """They read from caches. One that has seen the last object of a kind has seen them all."""
    inside = {"namespace": "last"}
    hard = {"limits.cpu": "1"}
    limits = [{"type": "Container", "default": {"cpu": "2"}}]
    objects = [
        manifest("v1", "Namespace", "last"),
        manifest("v1", "ServiceAccount", "default", inside),
        manifest("v1", "LimitRange", "limits", inside, spec={"limits": limits}),
        manifest("v1", "ResourceQuota", "quota", inside, spec={"hard": hard})
        | {"status": {"hard": hard, "used": {"limits.cpu": "0"}}},
    ]
    create_all(plane.api, objects)
    spec = {"containers": [{"name": "a", "image": "a"}]}
    probe = {"metadata": inside, "spec": {"template": {"metadata": {}, "spec": spec}}}
    plane.wait_until(lambda: "exceeded quota" in answer(plane.api, probe, dryRun="All"))


def predicted(daemon_set, surroundings):
    state = state_of(
        daemon_set | {"status": {"numberReady": 0, "observedGeneration": 1}}, *surroundings
    )
    cluster = cluster_of(json.loads("".join(snapshot_text(state.cluster, state.revisions))))
    (subject,) = cluster.daemon_sets.values()
    return place(subject, cluster.fleet, cluster, Conventions(pod_security=DEFAULTS))


def refusals_in(outlook):
    return [
        name
        for name, (_, ours) in REFUSALS.items()
        if any(re.search(f"refuses its pods: {ours}", each.message) for each in outlook.causes)
    ]


class Comparison:
    def __init__(self, api, monkeypatch):
        self.api, self.monkeypatch = api, monkeypatch
        self.server = int(api.get("/version")["minor"])
        self.outcomes, self.disagreements, self.pods = Counter(), [], 0

    def expect(self, holds, *evidence):
        if not holds:
            self.disagreements.append("\n".join(map(str, evidence)))

    def compare(self, daemon_set, surroundings):
        """The forecast, if the server admits the pod."""
        said = answer(self.api, daemon_set, dryRun="All")
        if " is invalid: " in said:
            return None
        self.pods += 1
        placement = predicted(daemon_set, surroundings)
        on_any_version = refusals_in(forecast(placement))
        with self.monkeypatch.context() as patch:
            patch.setattr(pod_security, "SERVERS", (self.server, self.server))
            outlook = forecast(placement)
        ours = refusals_in(outlook)
        evidence = said, [each.message for each in outlook.causes], daemon_set, surroundings[-4:]
        self.expect(set(on_any_version) <= set(ours), *evidence)
        if not said:
            self.outcomes["admitted"] += 1
            self.expect(not ours, *evidence)
            return outlook
        (theirs,) = (name for name, (words, _) in REFUSALS.items() if re.search(words, said))
        self.outcomes[theirs] += 1
        self.expect(ours[:1] == [theirs], *evidence)
        if standard := re.search(r'PodSecurity "(\w+):(?:v1\.(\d+)|latest)"', said):
            version = min(int(standard[2] or self.server), self.server)
            found = violations(placement.daemon_set, standard[1], version)
            rows = {row for row, words in ROWS.items() if re.search(words, said)}
            self.outcomes.update(rows)
            self.expect(set(found.values()) == rows, found, *evidence)
        return None

    def count(self, daemon_set, outlook):
        """Creates a real pod for each node, and so uses the namespace's quotas up."""
        created = sum(not answer(self.api, daemon_set, f"pod-{n}") for n in range(len(NODES)))
        self.outcomes["room for all" if created == len(NODES) else "room for some"] += 1
        room = min((each.at_most for each in outlook.contests), default=len(NODES))
        self.expect(room == created, created, outlook.contests, daemon_set)


def test_the_api_server_refuses_the_pods_that_we_say(control_plane, pytestconfig, monkeypatch):
    api, wanted = control_plane.api, case_count(pytestconfig, 600)
    random = Random(pytestconfig.getoption("--differential-seed"))
    # A fifth more, since invalid pods do not count.
    names = [f"case-{n}" for n in range(wanted * 6 // 5 // PODS_PER_NAMESPACE + 1)]
    namespaces = {name: namespace_objects(random, name) for name in names}
    create_all(api, CLUSTER_OBJECTS)
    for objects in namespaces.values():
        create_all(api, objects)
    wait_for_the_plugins(control_plane)

    comparison = Comparison(api, monkeypatch)
    for name, objects in namespaces.items():
        surroundings = [*NODES, none_of(kinds.RESOURCE_QUOTA), *CLUSTER_OBJECTS, *objects]
        unhindered = []
        for _ in range(PODS_PER_NAMESPACE):
            daemon_set = generated_daemon_set(random, "agent", name)
            outlook = comparison.compare(daemon_set, surroundings)
            if outlook and not outlook.causes:
                unhindered.append((daemon_set, outlook))
        if unhindered:
            comparison.count(*max(unhindered, key=lambda pair: len(pair[1].contests)))

    print(f"{comparison.pods} pods: {dict(comparison.outcomes)}")
    disagreements = comparison.disagreements
    assert not disagreements, f"{len(disagreements)} disagree:\n" + "\n\n".join(disagreements[:5])
    assert comparison.pods >= wanted
    expected = {"admitted", "room for all", "room for some", *REFUSALS, *(r.name for r in TABLE)}
    assert expected - set(comparison.outcomes) == set()
