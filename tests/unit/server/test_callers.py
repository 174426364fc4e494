"""Which paths get a review, as time passes and as a watch lags behind the API server."""

from types import SimpleNamespace

import pytest
from flask import Request
from werkzeug.exceptions import Forbidden, NotFound

from webhook.cluster.registration import registration_from
from webhook.cluster.secret_path import LIFETIME_SECONDS, new_secret_path
from webhook.server.http import callers as callers_module
from webhook.server.http.callers import SECRET_PATH_GRACE_SECONDS, Callers, RegisteredPaths

OLD, NEW = new_secret_path(0), new_secret_path(LIFETIME_SECONDS)


def registration(*paths):
    webhooks = [{"clientConfig": {"service": {"path": path}}} for path in paths]
    return {"metadata": {"name": "daemonguard", "resourceVersion": "1"}, "webhooks": webhooks}


@pytest.fixture
def cluster(monkeypatch):
    """`current` is what the watch has seen, and `stored` what the API server has."""
    cluster = SimpleNamespace(now=0, current=None, stored=None)
    cluster.read = lambda: cluster.stored
    clock = SimpleNamespace(monotonic=lambda: cluster.now, sleep=lambda _: None)
    monkeypatch.setattr(callers_module, "time", clock)
    callers = Callers(RegisteredPaths(cluster))
    cluster.trusts = lambda path: callers.is_trusted(Request.from_values(path))
    return cluster


def test_a_new_path_works_before_the_watch_tells_of_it(cluster):
    cluster.current, cluster.stored = registration(OLD), registration(NEW)
    assert cluster.trusts(NEW)


def test_a_replaced_path_holds_for_a_minute_and_no_longer(cluster):
    cluster.current = cluster.stored = registration(OLD)
    assert cluster.trusts(OLD)
    cluster.current = cluster.stored = registration(NEW)
    cluster.now = SECRET_PATH_GRACE_SECONDS - 1
    assert cluster.trusts(OLD)
    cluster.now = SECRET_PATH_GRACE_SECONDS + 1
    with pytest.raises(Forbidden):
        cluster.trusts(OLD)


def test_with_no_path_the_root_is_answered_but_not_trusted(cluster):
    cluster.current = cluster.stored = registration(None)
    assert cluster.trusts("/") is False
    with pytest.raises(Forbidden):
        cluster.trusts("/validate")


def test_a_registration_that_names_validate_keeps_it(cluster):
    cluster.current = cluster.stored = registration("/validate")
    assert cluster.trusts("/validate")
    assert not registration_from(cluster.stored).needs_new_path(0)


@pytest.mark.parametrize("paths", [[None], [NEW, None], [OLD], [new_secret_path(10**10)], ["/a"]])
def test_a_missing_old_future_or_guessable_path_is_replaced(paths):
    assert registration_from(registration(*paths)).needs_new_path(LIFETIME_SECONDS + 1)


def test_without_a_registration_of_ours_only_validate_is_served():
    assert Callers().is_trusted(Request.from_values("/validate"))
    with pytest.raises(NotFound):
        Callers().is_trusted(Request.from_values("/"))
