"""What a report is of. Whatever is not known is None."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from webhook import __version__


class Evidence(NamedTuple):
    cluster_name: str | None = None
    # The uid of the namespace kube-system.
    cluster_id: str | None = None
    # When the cluster was read, which for a snapshot may be long before the audit.
    taken_at: datetime | None = None
    policy_digest: str = ""
    # If the audit was narrowed to some rules, or to one namespace.
    only_rules: Sequence[str] = ()
    only_namespace: str | None = None
    version: str = __version__
