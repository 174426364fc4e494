"""A Reflector follows a real API server through a proxy that breaks, throttles and refuses."""

import time
from contextlib import contextmanager
from threading import Event, Thread

import pytest

from tests.support.faulty_proxy import FaultyProxy
from tests.support.processes import wait_until
from tests.support.server import Server
from tests.support.serving import ADMITTED, DENIED, FLEET, POLICY, node, verdict_of
from webhook.cluster import api, watch
from webhook.cluster.api import ApiError, connect
from webhook.kube import kinds
from webhook.kube.node import Node


@pytest.fixture
def plane(control_plane):
    control_plane.api.delete("/api/v1/nodes")
    for each in FLEET:
        control_plane.api.create(each)
    return control_plane


@pytest.fixture
def proxy(plane, tmp_path, monkeypatch):
    monkeypatch.setattr(watch, "PAGE_SIZE", 1)
    monkeypatch.setattr(watch, "MAX_BACKOFF", 0.2)
    monkeypatch.setattr(watch, "CONFIRMING_WATCH_SECONDS", 1)
    monkeypatch.setattr(api, "MAX_RETRY_AFTER", 0.02)
    with FaultyProxy(plane, tmp_path) as running:
        yield running


@contextmanager
def following(proxy, max_staleness=600):
    client, stopping = connect(str(proxy.kubeconfig)), Event()
    reflector = watch.Reflector(
        client, kinds.NODE, Node.model_validate, max_staleness, lambda: None
    )
    Thread(target=reflector.follow, args=[stopping], daemon=True).start()
    try:
        wait_until(lambda: reflector.revision, "the first list")
        yield reflector
    finally:
        stopping.set()
        proxy.break_watches()


def lists(proxy):
    return sum("watch=" not in path and "continue=" not in path for path in proxy.paths)


def wait_for_watches(proxy, count):
    def watches():
        return sum("watch=" in path for path in proxy.paths)

    wanted = watches() + count
    wait_until(lambda: watches() >= wanted, "more watches")


def refuse_watches(proxy, status):
    proxy.refuse = lambda path: "watch=" in path and status
    wait_until(lambda: proxy.break_watches() or not proxy.watches, "the watches to end")


@pytest.mark.parametrize("status", [200, 403, 429, 500, 503])
def test_a_broken_watch_resumes_and_misses_nothing(plane, proxy, status):
    with following(proxy) as reflector:
        refuse_watches(proxy, status)
        wait_for_watches(proxy, 2)
        plane.api.delete(node("gpu-1"))
        plane.api.create(node("new"))
        proxy.refuse = lambda _: None
        wait_until(lambda: ("", "new") in reflector.objects, "the missed changes")
        assert sorted(name for _, name in reflector.objects) == ["new", "worker-1", "worker-2"]
        assert lists(proxy) == 1


def test_a_watch_resumes_after_the_last_event(plane, proxy):
    with following(proxy) as reflector:
        version = plane.api.create(node("new"))["metadata"]["resourceVersion"]
        wait_until(lambda: ("", "new") in reflector.objects, "the event")
        refuse_watches(proxy, 500)
        wait_for_watches(proxy, 2)
        assert int(proxy.paths[-1].partition("resourceVersion=")[2].split("&")[0]) >= int(version)


def test_an_event_that_cannot_be_read_is_made_up_for_by_a_list(plane, proxy):
    proxy.rewrite = lambda data: b"{\n" if b'"type":"DELETED"' in data else data
    with following(proxy) as reflector:
        plane.api.delete(node("gpu-1"))
        wait_until(lambda: len(reflector.objects) == 2, "a new list")


@pytest.mark.parametrize("faults", [[429] * 30, [500, 429, 503]])
def test_a_list_keeps_its_pages(proxy, faults):
    left = list(faults)
    proxy.refuse = lambda path: "continue=" in path and left and left.pop()
    with following(proxy) as reflector:
        assert (len(reflector.objects), lists(proxy), left) == (3, 1, [])


def test_a_list_that_expires_starts_again(proxy):
    left = [410]
    proxy.refuse = lambda path: "continue=" in path and left and left.pop()
    with following(proxy) as reflector:
        assert (len(reflector.objects), lists(proxy)) == (3, 2)


def test_a_command_outlasts_429s_but_not_for_ever(proxy, monkeypatch):
    client, left = connect(str(proxy.kubeconfig)), [429] * 30
    proxy.refuse = lambda _: left and left.pop()
    assert len(list(client.list(kinds.NODE))) == 3
    monkeypatch.setattr(api, "THROTTLED_PAGE_SECONDS", 0.1)
    proxy.refuse = lambda _: 429
    with pytest.raises(ApiError) as raised:
        list(client.list(kinds.NODE))
    assert raised.value.status == 429


def test_retry_after_is_obeyed(proxy, monkeypatch):
    monkeypatch.setattr(api, "MAX_RETRY_AFTER", 30)
    proxy.retry_after, asked = 2, []
    proxy.refuse = lambda _: asked.append(time.monotonic()) or (len(asked) == 1 and 429)
    with following(proxy):
        assert asked[1] - asked[0] >= 2


def test_a_list_is_as_old_as_its_first_page(proxy):
    left, asked = [429] * 30, []

    def refuse(path):
        if "continue=" in path:
            asked.append(time.monotonic())
            return left and left.pop()
        return "watch=" in path and 500

    proxy.refuse = refuse
    with following(proxy) as reflector:
        assert time.monotonic() - asked[0] <= reflector.age


def test_watches_that_end_at_once_do_not_reset_the_age(proxy):
    proxy.refuse = lambda path: "watch=" in path and 200
    with following(proxy, max_staleness=3) as reflector:
        assert "stale data" in wait_until(reflector.why_unreadable, "the data to go stale")
        assert reflector.last_error == "the watch ended early"
        proxy.refuse = lambda _: None
        wait_until(lambda: not reflector.why_unreadable(), "a whole watch")
        assert lists(proxy) == 1


def test_a_quiet_kind_stays_fresh_where_long_watches_are_cut(proxy):
    with following(proxy) as reflector:
        for _ in range(2):
            wait_until(lambda: "timeoutSeconds=45" in proxy.paths[-1] and proxy.watches, "a watch")
            cut_at = time.monotonic()
            proxy.break_watches()
            wait_until(lambda at=cut_at: reflector.age < time.monotonic() - at, "a confirmation")
        assert lists(proxy) == 1


def test_list_without_watch_gives_one_steady_answer(proxy):
    refuse_watches(proxy, 403)
    with following(proxy) as reflector:
        answers = {wait_until(reflector.why_unreadable, "the grace to end")}
        for status in (403, 500, 403, 429, 200, 403):
            refuse_watches(proxy, status)
            wait_for_watches(proxy, 2)
            answers.add(reflector.why_unreadable())
        assert (answers, lists(proxy)) == ({"injected"}, 1)
        proxy.refuse = lambda _: None
        wait_until(lambda: not reflector.why_unreadable(), "the permission to count")


def test_during_a_slow_relist_reviews_are_judged_and_say_that_the_nodes_are_old(proxy, tmp_path):
    def warnings():
        return server.review(ADMITTED).get("warnings")

    with Server(tmp_path, POLICY, f"--kubeconfig={proxy.kubeconfig}") as server:
        assert not warnings()
        proxy.refuse = lambda path: "/nodes?" in path and (410 if "watch=" in path else 429)
        [text] = server.wait_until(lambda: proxy.break_watches() or warnings(), "a warning")
        assert "judged on the nodes as they were" in text
        assert verdict_of(server.review(DENIED)) == "deny"
        proxy.refuse = lambda _: None
        server.wait_until(lambda: not warnings(), "the new list")
