"""A GPU device plugin, driver or exporter is of no use on other nodes, so no fix sends it there."""

import re
from collections.abc import Callable

from webhook.checks.sdk import Context, JudgedPlacement, NoFixError
from webhook.checks.shared.remedies import EXEMPT
from webhook.kube.taints import NO_SCHEDULE, Taint
from webhook.placement.bitsets import NodeSet, without

ONLY_FOR_GPUS = f"it seems to be GPU software, which is of no use off the GPU nodes; {EXEMPT}"

_GPU_WORD = re.compile(r"(?<![a-z])(gpus?|amdgpu|nvidia|dcgm)(?![a-z])")
_GPU_LABELS = ("nvidia.com/gpu.present", "cloud.google.com/gke-accelerator")


def is_gpu_software(context: Context) -> bool:
    """By its name, or by asking for a GPU. A sidecar that reads GPUs does not make it so."""
    daemon_set = context.daemon_set
    resources = [each.resources for each in daemon_set.pod.containers if each.resources]
    words = [daemon_set.name, *(name for each in resources for name in each.limits)]
    return any(map(_GPU_WORD.search, words))


def is_gpu_taint(taint: Taint) -> bool:
    return bool(_GPU_WORD.search(f"{taint.key}={taint.value}"))


def gpu_taints_named(context: Context) -> list[Taint]:
    """Those that its tolerations name, though the pool may have no node today."""
    named = (
        Taint(key=each.key, value=each.value, effect=each.effect or NO_SCHEDULE)
        for each in context.daemon_set.pod.tolerations
        if each.key
    )
    return list(filter(is_gpu_taint, named))


def spare_gpu_software(context: Context, unwanted: Callable[[JudgedPlacement], NodeSet]) -> None:
    """For a remedy that leaves the unwanted nodes. Raises NoFixError if no GPU node remains."""
    if is_gpu_software(context):
        found = [(placed, _gpu_nodes(placed)) for placed in context.placements]
        if any(nodes for _, nodes in found) and not any(
            without(nodes, unwanted(placed)) for placed, nodes in found
        ):
            raise NoFixError(ONLY_FOR_GPUS)


def _gpu_nodes(placed: JudgedPlacement) -> NodeSet:
    nodes = 0
    for key in _GPU_LABELS:
        nodes |= without(placed.fleet.with_key(key), placed.fleet.with_label(key, "false"))
    for tainted in placed.placement.taints.taints_in_use:
        nodes |= tainted.nodes if is_gpu_taint(tainted.taint) else 0
    return nodes
