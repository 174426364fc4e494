"""Pod Security, quotas and ServiceAccounts. test_refusals_agree.py asks a real API server."""

import pytest

from tests.support.blocking import (
    Outlook,
    asking,
    container,
    daemon_set,
    limit_range,
    listening,
    manifest,
    node,
    none_of,
    pod,
)
from tests.support.refusals import HOST_PATH, account, installed, namespace, quota
from webhook.kube import kinds
from webhook.placement.conventions import PodSecurityDefaults

NODES = [node(name) for name in "abc"]
EVERYTHING = [none_of(kind) for kind in kinds.WATCHED]
REFUSES = "the API server refuses its pods: "


def refusals(subject, *objects, nodes=NODES, **conventions):
    outlook = Outlook(subject, *nodes, *objects, **conventions)
    return [cause.message.removeprefix(REFUSES) for cause in outlook.causes]


def secured(**context):
    return {"containers": [container(securityContext=context)]}


def test_baseline_names_each_field_that_breaks_it():
    volumes = [{"name": name, "hostPath": {"path": "/"}} for name in ("logs", "run")]
    subject = daemon_set(hostPID=True, volumes=volumes, **secured(privileged=True))

    assert refusals(subject, namespace("baseline")) == [
        "Pod Security baseline forbids hostPID: true, privileged: true (container main), "
        "hostPath (volume logs and 1 more)"
    ]
    assert refusals(subject, namespace("privileged")) == []


def test_restricted_names_what_must_be_set():
    assert refusals(daemon_set(), namespace("restricted", "v1.22")) == [
        "Pod Security restricted v1.22 requires allowPrivilegeEscalation: false, "
        "runAsNonRoot: true, seccompProfile.type: RuntimeDefault, capabilities.drop: [ALL] "
        "(container main)"
    ]


def test_a_message_stays_short_however_much_is_wrong():
    subject = daemon_set(**secured(capabilities={"add": [f"CAP_{n}" for n in range(500)]}))

    (message,) = refusals(subject, namespace("baseline"))

    assert message.endswith("capabilities.add: CAP_5 (container main) and 494 more")


@pytest.mark.parametrize(
    ("level", "defaults", "refused"),
    [
        (None, PodSecurityDefaults(), False),
        (None, PodSecurityDefaults("baseline"), True),
        ("privileged", PodSecurityDefaults("baseline"), False),
        ("baseline", PodSecurityDefaults(exempt_namespaces=frozenset(["default"])), False),
        ("baseline", PodSecurityDefaults(exempt_namespaces=frozenset(["other"])), True),
    ],
)
def test_a_label_beats_the_default_and_an_exemption_beats_both(level, defaults, refused):
    found = refusals(daemon_set(**HOST_PATH), namespace(level), pod_security=defaults)

    assert bool(found) == refused


def test_the_default_holds_for_a_namespace_to_come_but_not_for_an_unknown_one():
    subject, defaults = daemon_set(**HOST_PATH), PodSecurityDefaults("baseline")

    assert refusals(subject, none_of(kinds.NAMESPACE), pod_security=defaults)
    unknown = Outlook(subject, *NODES, pod_security=defaults)
    assert (unknown.causes, kinds.NAMESPACE in unknown.lacking) == ([], True)


PROBED = {"containers": [container(livenessProbe={"tcpSocket": {"host": "db", "port": 1}})]}


@pytest.mark.parametrize(
    "fields",
    [
        PROBED,
        {"hostUsers": False, **secured(procMount="Unmasked")},
        {"securityContext": {"sysctls": [{"name": "net.ipv4.tcp_notsent_lowat", "value": "1"}]}},
    ],
)
def test_where_an_unknown_version_decides_there_is_only_a_note(fields):
    outlook = Outlook(daemon_set(**fields), *NODES, namespace("baseline"), *EVERYTHING)

    assert outlook.causes == []
    assert any("in some versions of Kubernetes" in note for note in outlook.notes)


def test_the_kubelets_show_that_the_api_server_is_new_enough():
    def on(version, pinned=None):
        fleet = [node("a")]
        fleet[0]["status"]["nodeInfo"] = {"kubeletVersion": version}
        return refusals(daemon_set(**PROBED), namespace("baseline", pinned), nodes=fleet)

    assert on("v1.34.1") == [
        "Pod Security baseline forbids livenessProbe.tcpSocket.host (container main)"
    ]
    assert on("v1.33.5") == on("v1.34.1", pinned="v1.33") == []


def test_a_user_namespace_is_spared_by_the_namespaces_version_and_not_the_servers():
    fleet = [node("a")]
    fleet[0]["status"]["nodeInfo"] = {"kubeletVersion": "v1.35.2"}
    subject = daemon_set(hostUsers=False, **secured(procMount="Unmasked"))

    def refused(pinned):
        return bool(refusals(subject, namespace("baseline", pinned), nodes=fleet))

    assert [refused(pinned) for pinned in ("v1.34", "v1.35", None)] == [True, False, False]


OPENSHIFT = [node("a", {"node.openshift.io/os_id": "rhcos"})]


def test_on_openshift_host_access_needs_an_scc():
    def notes(nodes, **fields):
        return [n for n in Outlook(daemon_set(**fields), *nodes).notes if "SCC" in n]

    (note,) = notes(OPENSHIFT, serviceAccountName="nas", **HOST_PATH)

    assert "ServiceAccount nas may use" in note
    assert note.endswith("allows hostPath (volume logs)")
    assert notes(OPENSHIFT) == notes(NODES, **HOST_PATH) == []


def test_on_openshift_an_scc_fills_in_what_restricted_requires():
    assert refusals(daemon_set(), namespace("restricted"), nodes=OPENSHIFT) == []
    assert refusals(daemon_set(**HOST_PATH), namespace("restricted"), nodes=OPENSHIFT)


def test_a_quota_on_cpu_or_memory_makes_every_container_state_it():
    compute = quota({"cpu": "4", "limits.memory": "8Gi", "requests.ephemeral-storage": "1Gi"})
    sized = container(limits={"cpu": "1", "memory": "1Gi"})
    subject = daemon_set(containers=[sized], initContainers=[container("setup")])

    assert refusals(subject, compute) == [
        "ResourceQuota compute requires limits.memory, requests.cpu (container setup)"
    ]
    assert refusals(subject, compute, limit_range(default={"cpu": "1", "memory": "1Gi"})) == []


def test_a_quota_binds_only_its_namespace_and_its_scopes():
    assert refusals(daemon_set(), quota({"pods": "0"}, scopes=["BestEffort"]))
    assert not refusals(daemon_set(), quota({"pods": "0"}, scopes=["Terminating"]))
    assert not refusals(daemon_set(namespace="other"), quota({"pods": "0"}))


def room(subject, *objects):
    outlook = Outlook(subject, *NODES, *objects)
    return 0 if outlook.causes else outlook.contests[0][2] if outlook.contests else "all"


def test_a_small_quota_gives_a_count_and_names_no_loser():
    small = quota({"requests.cpu": "3"}, {"requests.cpu": "500m"})

    outlook = Outlook(daemon_set(**asking(cpu="1")), *NODES, *EVERYTHING, small)

    assert (outlook.causes, outlook.contests) == ([], [(["a", "b", "c"], 2, 2)])


@pytest.mark.parametrize(("cpu", "expected"), [("1", "all"), ("1500m", 2)])
def test_its_own_pods_are_not_in_its_way(cpu, expected):
    full = quota({"requests.cpu": "4"}, {"requests.cpu": "4"})
    standing = installed(daemon_set(**asking(cpu="1")), 3)

    assert room(daemon_set(**asking(cpu=cpu)), standing, full) == expected
    assert room(daemon_set("second", **asking(cpu=cpu)), standing, full) == 0


def test_its_own_pods_are_counted_where_pods_were_read():
    objects = installed(daemon_set(), 3), quota({"pods": "3"}, {"pods": "3"})

    assert room(daemon_set(), *objects, pod("mine", "a", owner="agent"), pod("other", "b")) == 1


def test_pods_that_may_be_its_own_are_not_held_against_it():
    full = quota({"pods": "3"}, {"pods": "3"})

    assert room(daemon_set(), full) == "all"
    assert room(daemon_set(), full, none_of(kinds.DAEMON_SET)) == 0


def test_pods_that_cannot_run_may_still_use_up_a_quota():
    small = quota({"pods": "2"}, {"pods": "0"})
    fleet = [node("a", cpu="1"), node("b"), node("c")]

    outlook = Outlook(daemon_set(**asking(cpu="2")), *fleet, *EVERYTHING, small)

    assert outlook.contests == [(["b", "c"], 1, 2)]


def test_on_gke_a_system_class_needs_a_quota_in_its_own_namespace():
    gke = [node("a", {"cloud.google.com/gke-nodepool": "main"})]
    critical = daemon_set(priorityClassName="system-node-critical")

    def scoped(name):
        scope = {"scopeName": "PriorityClass", "operator": "In", "values": [name]}
        return quota({"pods": "1G"}, scopeSelector={"matchExpressions": [scope]})

    (message,) = refusals(critical, quota({"pods": "1G"}), nodes=gke)
    assert message.startswith("GKE admits system-node-critical only where a ResourceQuota")
    assert refusals(critical, scoped("system-cluster-critical"), nodes=gke)
    assert not refusals(critical, scoped("system-node-critical"), nodes=gke)
    assert not refusals(daemon_set(), *EVERYTHING, nodes=gke)
    assert not refusals(critical, *EVERYTHING)
    assert not refusals(critical, nodes=gke)


def test_an_account_must_be_in_the_same_namespace_and_default_always_is():
    subject = daemon_set(serviceAccountName="exporter")
    elsewhere = manifest("v1", "ServiceAccount", "exporter", {"namespace": "other"})

    assert refusals(subject, elsewhere, account("exporters")) == [
        "ServiceAccount exporter does not exist in default; did you mean exporters?"
    ]
    assert refusals(subject, account("exporter")) == []
    assert refusals(daemon_set(), elsewhere) == []
    assert kinds.SERVICE_ACCOUNT in Outlook(subject, *NODES).lacking
    assert kinds.SERVICE_ACCOUNT not in Outlook(daemon_set(), *NODES).lacking


def test_a_refusal_that_may_be_undone_frees_no_host_port():
    holder = daemon_set("holder", serviceAccountName="absent", **listening(9100))

    outlook = Outlook(daemon_set(**listening(9100)), *NODES, holder, *EVERYTHING)

    assert outlook.codes == ["host-port"]
