"""The refusals that a hidden exemption may undo: Pod Security, quotas and ServiceAccounts.

They stand apart from `admit`, whose causes also say where other DaemonSets hold ports and room.
A refusal that may be undone must not free those.
"""

from collections.abc import Sequence

from webhook.placement.causes import Cause, nodes_of
from webhook.placement.controller import Placement
from webhook.placement.forecast import Contest, Forecast
from webhook.placement.notes import Note
from webhook.placement.scheduler.pod_security import pod_security
from webhook.placement.scheduler.quota import may_meet_a_quota, resource_quotas
from webhook.placement.scheduler.service_account import missing_service_account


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
        [*forecast.contests, *(each for each in found if isinstance(each, Contest))],
        [*forecast.caveats, *(each for each in found if isinstance(each, Note))],
    )


def _causes(found: Sequence[object]) -> list[Cause]:
    return [each for each in found if isinstance(each, Cause)]
