"""Knows a GPU device plugin, driver or exporter, which is of no use on other nodes."""

import re

from webhook.checks.sdk import Context, JudgedPlacement
from webhook.kube.daemonset import DaemonSet
from webhook.kube.taints import Taint
from webhook.kube.tolerations import Toleration
from webhook.placement.bitsets import NodeSet, without

_GPU_WORD = re.compile(r"(?<![a-z])(gpus?|amdgpu|nvidia|dcgm)(?![a-z])")
_GPU_LABELS = ("nvidia.com/gpu.present", "cloud.google.com/gke-accelerator")


def is_gpu_software(daemon_set: DaemonSet) -> bool:
    """By its name, or by asking for a GPU. A sidecar that reads GPUs does not make it so."""
    return any(map(_GPU_WORD.search, [daemon_set.name, *limited_resources(daemon_set)]))


def limited_resources(daemon_set: DaemonSet) -> list[str]:
    """A device is asked for with a limit."""
    sizes = filter(None, (container.resources for container in daemon_set.pod.containers))
    return [resource for size in sizes for resource in size.limits]


def is_about_gpus(taint: Taint | Toleration) -> bool:
    return bool(_GPU_WORD.search(f"{taint.key}={taint.value}"))


def loses_every_gpu(before: Context, after: Context) -> bool:
    """A toleration that names a GPU taint counts too: the pool may have no node today."""
    for has_gpus in (_covers_gpus, _tolerates_gpus):
        if has_gpus(before):
            return not has_gpus(after)
    return False


def _tolerates_gpus(context: Context) -> bool:
    return any(map(is_about_gpus, context.daemon_set.pod.tolerations))


def _covers_gpus(context: Context) -> bool:
    return any(placed.covered & _gpu_nodes(placed) for placed in context.placements)


def _gpu_nodes(placed: JudgedPlacement) -> NodeSet:
    nodes = 0
    for key in _GPU_LABELS:
        nodes |= without(placed.fleet.with_key(key), placed.fleet.with_label(key, "false"))
    for tainted in placed.placement.taints.taints_in_use:
        nodes |= tainted.nodes if is_about_gpus(tainted.taint) else 0
    return nodes
