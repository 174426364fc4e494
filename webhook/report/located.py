"""A verdict, and the file that it is about."""

from collections.abc import Callable
from typing import NamedTuple

from webhook.common.errors import Location
from webhook.policy.evaluation import Evaluation, Ruling


class Located(NamedTuple):
    verdict: Evaluation
    # Takes a field's path. None for an object that was read from a cluster.
    locate: Callable[..., Location] | None = None

    def location_of(self, ruling: Ruling) -> Location | None:
        return self.locate(*ruling.finding.path) if self.locate else None
