"""The parts of a forecast that only newer releases of Kubernetes, and few templates, have."""

from webhook.kube.requests import Amounts
from webhook.placement.causes import Cause
from webhook.placement.controller import Placement
from webhook.placement.notes import Note
from webhook.placement.scheduler.declared_features import (
    feature_caveats,
    missing_features,
    needed_features,
)
from webhook.placement.scheduler.devices import device_caveats
from webhook.placement.scheduler.pod_level import pod_level_causes, pod_level_caveats


def newer_findings(placement: Placement, requests: Amounts) -> tuple[list[Cause], list[Note]]:
    pod = placement.daemon_set.pod
    causes: list[Cause] = []
    caveats: list[Note] = []
    if "/" in "".join(requests):
        caveats += device_caveats(requests, placement)
    if pod.resources:
        causes += pod_level_causes(placement)
        caveats += pod_level_caveats(placement)
    if needed_features(pod):
        causes += missing_features(placement)
        caveats += feature_caveats(placement)
    return causes, caveats
