"""How often a Reflector asks again for what it is refused."""

import pytest

from webhook.cluster.api import ApiError
from webhook.cluster.watch import Reflector
from webhook.kube import kinds


class RefusingApi:
    def __init__(self, status):
        self._error = ApiError(status, "no")

    def pages(self, _kind, _size, retry, **_):
        while True:
            retry(self._error, 0)


class Waits(list):
    """In place of the Event that stops the thread: it waits for no time, and is set after 20."""

    wait = list.append

    def is_set(self):
        return len(self) >= 20


@pytest.mark.parametrize(
    ("kind", "status", "longest"),
    [
        (kinds.RESOURCE_QUOTA, 403, 60),
        (kinds.NODE_POOL, 403, 60),
        (kinds.DEVICE_CLASS, 404, 60),
        (kinds.RESOURCE_QUOTA, 500, 5),
        (kinds.NODE, 403, 5),
    ],
)
def test_only_an_optional_kind_that_stays_refused_waits_a_minute(kind, status, longest):
    waits = Waits()
    reflector = Reflector(RefusingApi(status), kind, dict, 600, lambda: None)
    reflector.follow(waits)
    assert reflector.last_error == "no"
    assert sum(waits[:4]) <= 3
    assert all(longest / 2 <= each <= longest for each in waits[10:])
