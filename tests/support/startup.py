"""Agents that new nodes wait for, and that cannot get onto them."""

from typing import NamedTuple

from tests.support.judging import CONTROL_PLANE, exists, manifest, node

NOT_READY = "node.kubernetes.io/not-ready"
UNINITIALIZED = "node.cloudprovider.kubernetes.io/uninitialized"
EBS = "ebs.csi.aws.com/agent-not-ready"

_UNREADY = f"{NOT_READY}:NoSchedule"
_JOINING = _UNREADY, f"{UNINITIALIZED}=true:NoSchedule"
_ROLE = {CONTROL_PLANE: ""}, f"{CONTROL_PLANE}:NoSchedule"


class Deadlock(NamedTuple):
    fleet: list
    agent: dict
    # The nodes that never get its pod.
    stuck: list
    others: tuple = ()


NETWORK_PLUGIN = Deadlock(
    [node("cp", *_ROLE, _UNREADY), node("web", {}, _UNREADY)],
    manifest("kube-system/kube-router", hostNetwork=True, tolerations=[exists(CONTROL_PLANE)]),
    ["cp", "web"],
)
STORAGE_PLUGIN = Deadlock(
    [node("old"), node("new", {}, f"{EBS}=true:NoExecute")],
    manifest("kube-system/ebs-csi-node"),
    ["new"],
)
BOOTSTRAP = Deadlock(
    [node("cp", *_ROLE, *_JOINING), node("web", {}, *_JOINING)],
    manifest(
        "kube-system/cloud-controller-manager",
        hostNetwork=True,
        nodeSelector={CONTROL_PLANE: ""},
        tolerations=[exists(CONTROL_PLANE), exists(UNINITIALIZED)],
    ),
    ["cp"],
    (
        manifest(
            "kube-system/our-network",
            hostNetwork=True,
            tolerations=[exists(CONTROL_PLANE), exists(NOT_READY)],
        ),
    ),
)
