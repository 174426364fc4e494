from concurrent.futures import ThreadPoolExecutor
from threading import Event
from types import SimpleNamespace

from werkzeug.test import Client

from webhook.server.admission.recorder import DecisionRecorder
from webhook.server.http import app as routes
from webhook.server.http.app import webhook_app
from webhook.server.http.callers import Callers


def test_healthz_fails_while_a_review_is_stuck(monkeypatch):
    clock, entered, released = [0], Event(), Event()
    monkeypatch.setattr(routes, "time", SimpleNamespace(perf_counter=lambda: clock[0]))

    def respond(*_, **__):
        entered.set()
        released.wait(60)
        return b"{}"

    reviewer, recorder = SimpleNamespace(respond=respond), DecisionRecorder(None, None)
    app = webhook_app(reviewer, recorder, Event(), None, Callers())

    def health():
        return Client(app).get("/healthz").status_code

    with ThreadPoolExecutor(1) as thread:
        thread.submit(Client(app).post, "/validate", data=b"{}")
        assert entered.wait(60)
        while_young = health()
        clock[0] = routes.STUCK_SECONDS + 1
        while_stuck = health()
        released.set()
    assert (while_young, while_stuck, health()) == (200, 503, 200)
