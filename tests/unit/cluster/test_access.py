"""The access review behind a denial's names. A real API server cannot be made slow on demand."""

from threading import Event
from types import SimpleNamespace

import pytest

from webhook.cluster import access as access_module
from webhook.cluster.access import NodeAccess
from webhook.cluster.api import ApiError
from webhook.server.admission.readers import AskedReader

ADMIN = {"username": "someone", "groups": ["admins"], "extra": {"scopes": ["all"]}}


@pytest.fixture
def api():
    def request(_method, _path, review):
        api.asked.append(review["spec"])
        api.answering.wait()
        if api.error:
            raise api.error
        return {"status": {"allowed": review["spec"]["extra"] == ADMIN["extra"]}}

    api = SimpleNamespace(request=request, asked=[], answering=Event(), error=None)
    api.answering.set()
    return api


@pytest.fixture
def clock(monkeypatch):
    clock = [0]
    monkeypatch.setattr(access_module, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    return clock


def test_an_answer_holds_only_for_the_same_user_info_and_only_for_a_while(api, clock):
    access, scoped = NodeAccess(api), ADMIN | {"extra": {"scopes": ["one-project"]}}
    assert [access.is_allowed(user, 60) for user in (ADMIN, scoped) * 2] == [True, False] * 2
    assert len(api.asked) == 2
    clock[0] = access_module.REMEMBERED_SECONDS
    api.answering.clear()
    assert not access.is_known_to_be_allowed(ADMIN)
    assert not access.is_allowed(ADMIN, 0)
    api.answering.set()


def test_an_answer_is_renewed_before_it_ends_and_no_review_waits_for_that(api, clock):
    access = NodeAccess(api)
    assert access.is_allowed(ADMIN, 60)
    clock[0] = access_module.RENEWAL_SECONDS
    api.answering.clear()
    assert access.is_allowed(ADMIN, 0)
    clock[0] = access_module.REMEMBERED_SECONDS
    api.answering.set()
    assert access.is_allowed(ADMIN, 60)
    assert len(api.asked) == 2


def test_a_late_answer_hides_now_and_serves_the_next_review(api):
    access = NodeAccess(api)
    api.answering.clear()
    assert not access.is_allowed(ADMIN, 0)
    api.answering.set()
    assert access.is_allowed(ADMIN, 60)
    assert len(api.asked) == 1


def test_a_stalled_api_server_costs_only_so_many_threads(api):
    access = NodeAccess(api)
    api.answering.clear()
    for number in range(access_module.MOST_AT_ONCE):
        access.is_allowed({"username": str(number)}, 0)
    assert not access.is_allowed(ADMIN, 60)
    api.answering.set()


def test_a_failure_hides_and_is_logged(api, caplog):
    api.error = ApiError(403, "forbidden")
    assert not NodeAccess(api).is_allowed(ADMIN, 60)
    assert "cannot ask who may list nodes" in caplog.text


def test_nobody_is_asked_about_a_text_that_hides_nothing(api):
    reader = AskedReader(NodeAccess(api), ADMIN, wait_until=0)
    assert reader(lambda: "3 missed", lambda: "3 missed") == "3 missed"
    assert api.asked == []
