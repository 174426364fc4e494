"""Extended resources that a DeviceClass may supply on nodes whose allocatable has none.

Kubernetes does that from 1.36, and from 1.34 behind a gate. ResourceSlices then decide, and we do
not read them.
"""

from collections.abc import Iterator

from webhook.common.memo import memoized
from webhook.common.text import some_of
from webhook.kube.kinds import DEVICE_CLASS
from webhook.kube.requests import DEVICE_CLASS_PREFIX, Amounts, is_extended
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.cluster import Cluster
from webhook.placement.controller import Placement
from webhook.placement.notes import Note
from webhook.placement.scheduler.kubelet import older_than

_FIRST_MINOR = 34


def left_to_devices(resource: str, placement: Placement) -> NodeSet:
    """The covered nodes that list none of the resource, and may have it all the same."""
    if not (is_extended(resource) or resource.startswith(DEVICE_CLASS_PREFIX)):
        return 0
    lacking = placement.fleet.allocatable(resource).below(1) & placement.covered
    if resource in _with_a_class(placement.cluster):
        return lacking
    if placement.cluster.knows(DEVICE_CLASS):
        return 0
    return without(lacking, older_than(_FIRST_MINOR, placement.fleet))


def device_caveats(requests: Amounts, placement: Placement) -> Iterator[Note]:
    resources = [resource for resource in requests if left_to_devices(resource, placement)]
    with_a_class = _with_a_class(placement.cluster)
    if answered := [resource for resource in resources if resource in with_a_class]:
        message = (
            f"not modelled: whether nodes that list no {some_of(answered)} have such a device; "
            "a DeviceClass answers for it"
        )
        yield Note("devices", message)
    if unknown := [resource for resource in resources if resource not in with_a_class]:
        message = (
            f"not evaluated: some of its nodes list no {some_of(unknown)}, so its pods stay "
            "Pending there unless a DeviceClass answers for it; deviceclasses were not read"
        )
        yield Note("not-evaluated", message, missing=placement.cluster.why_missing(DEVICE_CLASS))


@memoized
def _with_a_class(cluster: Cluster) -> set[str]:
    classes = cluster.of(DEVICE_CLASS).values()
    explicit = {device_class.extended_resource_name for device_class in classes}
    return explicit | {DEVICE_CLASS_PREFIX + device_class.name for device_class in classes}
