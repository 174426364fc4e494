"""One change, judged in each of the clusters that it goes to."""

from collections.abc import Mapping
from datetime import datetime

from webhook.analysis.check import check
from webhook.common.errors import InputError
from webhook.inputs.manifests.reading import ManifestSet
from webhook.inputs.snapshots.state import State
from webhook.policy.change import Requester
from webhook.policy.policy import Policy
from webhook.results.needs import Needs
from webhook.results.verdict import Checked

# By name, or why it could not be read. A single cluster may have no name.
States = Mapping[str | None, State | InputError]


def check_clusters(
    policy: Policy,
    states: States,
    manifests: ManifestSet,
    old: ManifestSet | None,
    now: datetime,
    needs: Needs,
    requester: Requester | None = None,
    *,
    force: bool = False,
    only: int | None = None,
) -> Checked:
    """It reads nothing, so edited manifests can be judged again on the same `states`."""
    (state,) = states.values()
    if isinstance(state, InputError):
        raise state
    return check(policy, state, manifests, old, now, needs, requester, force=force, only=only)
