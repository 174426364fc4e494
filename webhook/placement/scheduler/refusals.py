"""The refusals that a hidden exemption may undo: Pod Security, quotas and ServiceAccounts.

They stand apart from `admit`, whose causes also say where other DaemonSets hold ports and room.
A refusal that may be undone must not free those.
"""

from collections.abc import Iterator, Sequence

from webhook.common.errors import did_you_mean
from webhook.kube.kinds import SERVICE_ACCOUNT
from webhook.placement.causes import Cause, nodes_of
from webhook.placement.controller import Placement
from webhook.placement.forecast import Contest, Forecast
from webhook.placement.notes import Note
from webhook.placement.scheduler import codes
from webhook.placement.scheduler.admission import refusal
from webhook.placement.scheduler.pod_security import pod_security
from webhook.placement.scheduler.quota import may_meet_a_quota, resource_quotas


def with_refusals(forecast: Forecast, placement: Placement) -> Forecast:
    if not placement.covered:
        return forecast
    found: list[Cause | Contest | Note] = [
        *missing_service_account(placement),
        *pod_security(placement),
    ]
    if may_meet_a_quota(placement):
        found += resource_quotas(placement, nodes_of([*forecast.causes, *_causes(found)]))
    if not found:
        return forecast
    return Forecast(
        [*forecast.causes, *_causes(found)],
        [*forecast.contests, *(item for item in found if isinstance(item, Contest))],
        [*forecast.caveats, *(item for item in found if isinstance(item, Note))],
    )


def _causes(found: Sequence[object]) -> list[Cause]:
    return [item for item in found if isinstance(item, Cause)]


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
