"""The causes of blocked nodes that only warn, since they may not hold. All others count."""

from webhook.placement.causes import Cause
from webhook.placement.controller import Placement
from webhook.placement.forecast import Contest, Forecast
from webhook.placement.scheduler import codes

# A snapshot that is `abridged` lacks the fields behind these.
_BY_SECURITY = (codes.POD_SECURITY, codes.MISSING_SERVICE_ACCOUNT)


def may_follow(cause: Cause | Contest, *, on_admission: bool) -> bool:
    """The rest of a release may yet create what is missing. `check` sees the whole of it."""
    return on_admission and cause.code in codes.MAY_FOLLOW


def is_belied(cause: Cause | Contest, installed: Placement, forecast: Forecast) -> bool:
    """Whether the installed version has this cause too, and all its pods nonetheless.

    An exemption that no object shows may be at work, or its pods were there before their rivals.
    """
    if installed.daemon_set.abridged and cause.code in _BY_SECURITY:
        return True
    status = installed.daemon_set.status
    if not (status and status.desired_number_scheduled):
        return False
    if cause.code in codes.REFUSALS:
        has_its_pods = status.current_number_scheduled >= status.desired_number_scheduled
    else:
        desired = max(installed.desired.bit_count(), status.desired_number_scheduled)
        has_its_pods = cause.code in codes.RIVALRIES and status.number_ready >= desired
    return has_its_pods and _has(forecast, cause)


def _has(forecast: Forecast, cause: Cause | Contest) -> bool:
    nodes = [earlier.nodes for earlier in forecast.causes if earlier.code == cause.code]
    if nodes and cause.code in codes.REFUSALS:
        return True
    if isinstance(cause, Cause):
        return any(cause.nodes & earlier == cause.nodes for earlier in nodes)
    return any(
        earlier.code == cause.code and earlier.losers >= cause.losers
        for earlier in forecast.contests
    )
