"""How much of the cluster the answer to a review may show."""

import time
from collections.abc import Callable
from typing import NamedTuple, Protocol, TypeVar

from webhook.cluster.access import NodeAccess
from webhook.kube.raw import Json

T = TypeVar("T")


class Reader(Protocol):
    def __call__(self, whole: Callable[[], T], public: Callable[[], T]) -> T:
        """Of two versions of a text, the one that this reader may see."""


def sees_everything(whole: Callable[[], T], public: Callable[[], T]) -> T:
    return whole()


def has_no_rights(whole: Callable[[], T], public: Callable[[], T]) -> T:
    return public()


class AskedReader(NamedTuple):
    """Sees everything if they may list nodes, which is asked only when the versions differ."""

    access: NodeAccess
    user_info: Json
    wait_until: float  # on the clock of `perf_counter`

    def __call__(self, whole: Callable[[], T], public: Callable[[], T]) -> T:
        if self.access.is_known_to_be_allowed(self.user_info):
            return whole()
        secret, shown = whole(), public()
        seconds = self.wait_until - time.perf_counter()
        return (
            secret if secret != shown and self.access.is_allowed(self.user_info, seconds) else shown
        )
