"""The ServiceAccount admission plugin refuses a pod whose account does not exist."""

from collections.abc import Iterator

from webhook.common.errors import did_you_mean
from webhook.kube.kinds import SERVICE_ACCOUNT
from webhook.placement.causes import Cause
from webhook.placement.controller import Placement
from webhook.placement.scheduler import codes
from webhook.placement.scheduler.admission import refusal


def is_account_known(placement: Placement) -> bool:
    """Whether the template's ServiceAccount is known to exist. Every namespace gets `default`."""
    daemon_set = placement.daemon_set
    name = daemon_set.pod.service_account_name or "default"
    accounts = placement.cluster.of(SERVICE_ACCOUNT)
    return name == "default" or (daemon_set.namespace, name) in accounts


def missing_service_account(placement: Placement) -> Iterator[Cause]:
    daemon_set, cluster = placement.daemon_set, placement.cluster
    name, namespace = daemon_set.pod.service_account_name, daemon_set.namespace
    if cluster.knows(SERVICE_ACCOUNT, namespace=namespace) and not is_account_known(placement):
        others = (other for home, other in cluster.of(SERVICE_ACCOUNT) if home == namespace)
        why = f"ServiceAccount {name} does not exist in {namespace}{did_you_mean(name, others)}"
        yield refusal(codes.MISSING_SERVICE_ACCOUNT, why, placement)
