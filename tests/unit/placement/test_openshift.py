"""OpenShift's controller, from its documented rules: none runs in these tests."""

import pytest

from tests.support.blocking import Outlook, cluster_of, daemon_set, manifest, node
from webhook.kube.daemonset import DaemonSet
from webhook.kube.node import Node
from webhook.placement.controller import place
from webhook.placement.conventions import Conventions
from webhook.placement.fleet import Fleet

OWN, KUBE = "openshift.io/node-selector", "scheduler.alpha.kubernetes.io/node-selector"
PLAIN_FLEET = [node("infra", {"role": "infra"}), node("worker", {"role": "worker"})]
FLEET = [PLAIN_FLEET[0], node("worker", {"role": "worker", "node.openshift.io/os_id": "rhcos"})]
BOTH = ["infra", "worker"]


@pytest.mark.parametrize(
    ("mode", "annotations", "desired"),
    [
        ("auto", {OWN: "role=infra"}, ["infra"]),
        ("auto", {OWN: "role notin (infra)"}, ["worker"]),
        ("auto", {KUBE: "role=infra"}, ["infra"]),
        ("auto", {}, ["worker"]),
        ("none", {OWN: "role=infra"}, BOTH),
        ("OpenShift", {}, ["worker"]),
        ("OpenShift", {OWN: ""}, BOTH),
        ("OpenShift", {OWN: "role in"}, BOTH),
        ("OpenShift", {OWN: "role=worker", KUBE: "role=infra"}, ["infra"]),
    ],
)
def test_the_namespaces_selector_decides_which_nodes_get_and_keep_a_pod(mode, annotations, desired):
    namespace = manifest("v1", "Namespace", "default", {"annotations": annotations})
    conventions = {"namespace_selectors": mode, "default_node_selector": "role=worker"}
    placement = Outlook(daemon_set(), *FLEET, namespace, **conventions).placement
    assert placement.fleet.names(placement.desired) == desired
    assert placement.kept == placement.desired
    assert [cause.code for cause in placement.skips] == ["namespace-selector"] * (desired != BOTH)


def annotated(**annotations):
    return manifest("v1", "Namespace", "default", {"annotations": annotations})


def test_an_annotation_alone_does_not_make_a_cluster_openshift():
    namespace = annotated(**{OWN: "role=infra", KUBE: "role=worker"})

    outlook = Outlook(daemon_set(), *PLAIN_FLEET, namespace)

    assert outlook.placement.fleet.names(outlook.placement.desired) == BOTH
    assert any("no node has the label node.openshift.io/os_id" in note for note in outlook.notes)
    assert any("PodNodeSelector" in note for note in outlook.notes)


def test_a_policy_that_says_openshift_needs_no_label():
    namespace = annotated(**{OWN: "role=infra"})

    outlook = Outlook(daemon_set(), *PLAIN_FLEET, namespace, namespace_selectors="OpenShift")

    assert outlook.placement.fleet.names(outlook.placement.desired) == ["infra"]
    assert not any("selector" in note for note in outlook.notes)


@pytest.mark.parametrize(
    ("nodes", "pools", "covered"),
    [
        (FLEET, PLAIN_FLEET, ["infra"]),
        (PLAIN_FLEET, FLEET, BOTH),
        ([], FLEET, ["infra"]),
        ([], PLAIN_FLEET, BOTH),
    ],
)
def test_pools_follow_the_nodes_and_decide_only_where_there_are_none(nodes, pools, covered):
    cluster = cluster_of(*nodes, annotated(**{OWN: "role=infra"}))
    fleet = Fleet(map(Node.model_validate, pools))

    placement = place(DaemonSet.model_validate(daemon_set()), fleet, cluster, Conventions())

    assert fleet.names(placement.covered) == covered
