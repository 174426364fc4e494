"""A decision is recorded after its answer has left, and that must lose nothing."""

import json
from threading import Event
from types import SimpleNamespace

import pytest
from werkzeug.test import Client, create_environ

from tests.support.server import admission_review
from tests.support.serving import DENIED
from webhook.server.admission import recorder as recorder_module
from webhook.server.admission.recorder import Decided, DecisionRecorder
from webhook.server.admission.review import Decision, parse_review
from webhook.server.http.app import metrics_app, webhook_app
from webhook.server.http.bodies import SMALL_BODY_BYTES
from webhook.server.http.callers import Callers
from webhook.server.metrics import Metrics


@pytest.fixture
def site(monkeypatch):
    """`start` gets an answer as far as its body, which the caller has yet to send and close."""
    lines, metrics = [], Metrics()
    monkeypatch.setattr(recorder_module, "write_decision", lines.append)
    recorder = DecisionRecorder(metrics, None)

    def respond(body, *_, **__):
        recorder.add(Decided(parse_review(body), Decision("deny", "no"), 0.001, False))
        return b"denied"

    reviewer = SimpleNamespace(respond=respond)
    app = webhook_app(reviewer, recorder, Event(), metrics, Callers())

    def start(padding=0):
        body = json.dumps(admission_review(DENIED)) + " " * padding
        sending = app(create_environ("/validate", method="POST", data=body), lambda *_: None)
        assert next(sending) == b"denied"
        return sending

    return SimpleNamespace(start=start, lines=lines, scraper=Client(metrics_app(metrics, recorder)))


def test_a_decision_is_logged_even_if_the_caller_hangs_up(site):
    sending = site.start()
    assert not site.lines
    sending.close()
    assert [json.loads(line)["verdict"] for line in site.lines] == ["deny"]


def test_a_scrape_right_after_an_answer_counts_it_once(site):
    sending, counted = site.start(), 'daemonguard_reviews_total{verdict="deny"} 1.0'
    assert counted in site.scraper.get("/metrics").text
    sending.close()
    assert counted in site.scraper.get("/metrics").text


def test_a_large_review_is_not_kept_until_a_slow_caller_has_read_its_answer(site):
    sending = site.start(padding=SMALL_BODY_BYTES)
    assert len(site.lines) == 1
    sending.close()


def test_a_fault_in_recording_is_logged_and_fails_no_call(site, monkeypatch, caplog):
    monkeypatch.setattr(recorder_module, "write_decision", lambda _: 1 / 0)
    site.start().close()
    assert "cannot record a decision" in caplog.text
