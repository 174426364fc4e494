"""A verdict, and the file that it is about."""

from collections.abc import Callable
from typing import NamedTuple

from webhook.kube.errors import Location
from webhook.policy.verdict import Ruling, Verdict


class Located(NamedTuple):
    verdict: Verdict
    # Takes a field's path. None for an object that was read from a cluster.
    locate: Callable[..., Location] | None = None

    def location_of(self, ruling: Ruling) -> Location | None:
        return self.locate(*ruling.finding.path) if self.locate else None
