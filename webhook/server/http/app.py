"""The routes."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from threading import Event
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from flask import Flask, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from werkzeug.exceptions import Forbidden, HTTPException, InternalServerError, MethodNotAllowed

from webhook.server.admission.recorder import DecisionRecorder
from webhook.server.admission.reviewer import Reviewer
from webhook.server.http.bodies import SMALL_BODY_BYTES, Body, BodyReader
from webhook.server.http.liveness import ReviewsInProgress
from webhook.server.metrics import Metrics

log = logging.getLogger(__name__)


def webhook_app(
    reviewer: Reviewer,
    recorder: DecisionRecorder,
    ready: Event,
    metrics: Metrics,
    *,
    demand_client_certificate: bool,
) -> WSGIApplication:
    app = Flask(__name__, static_folder=None)
    in_progress = ReviewsInProgress()
    answer = _answering(reviewer, recorder, in_progress, demand_client_certificate)

    @app.get("/healthz")
    def healthz() -> Response:
        return _plain("a review is stuck", 503) if in_progress.any_stuck() else _plain("ok")

    @app.get("/readyz")
    def readyz() -> Response:
        # It stays ready through an outage: with no replica ready, users would get no warning.
        return _plain("ok") if ready.is_set() else _plain("the nodes are not listed yet", 503)

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> Response:
        metrics.count_refusal(error.code or 500)
        response = _plain(str(error.description), error.code or 500)
        response.headers.extend(pair for pair in error.get_headers() if pair[0] != "Content-Type")
        return response

    def dispatch(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        """A review uses nothing of Flask's request context, which is slow to set up."""
        if environ["PATH_INFO"] != "/validate":
            return app(environ, start_response)
        try:
            body = answer(environ)
        except HTTPException as error:
            return refuse(error)(environ, start_response)
        start_response(
            "200 OK", [("Content-Type", "application/json"), ("Content-Length", str(len(body)))]
        )
        return _followed_by(recorder.flush, body)

    return dispatch


def _followed_by(action: Callable[[], None], body: bytes) -> Iterator[bytes]:
    try:
        yield body
    finally:  # even if the caller has gone
        action()


def _answering(
    reviewer: Reviewer,
    recorder: DecisionRecorder,
    in_progress: ReviewsInProgress,
    demand_client_certificate: bool,
) -> Callable[[WSGIEnvironment], bytes]:
    bodies = BodyReader()

    def answer(environ: WSGIEnvironment) -> bytes:
        arrived = time.perf_counter()
        if environ["REQUEST_METHOD"] != "POST":
            raise MethodNotAllowed(["POST"])
        # The handshake has verified any certificate; it cannot demand one, as probes have none.
        if demand_client_certificate and not environ["gunicorn.socket"].getpeercert(True):
            _log_missing_certificate()
            raise Forbidden("/validate needs a client certificate")

        def respond(body: Body) -> bytes:
            with in_progress:
                response = reviewer.respond(body, environ["QUERY_STRING"], arrived)
            if len(body) >= SMALL_BODY_BYTES:
                recorder.flush()  # or the parsed body would outlive its turn
            return response

        try:
            return bodies.with_body(environ, respond)
        except HTTPException:
            raise
        except Exception as error:
            log.exception("cannot answer a review")
            raise InternalServerError from error

    return answer


def metrics_app(metrics: Metrics, recorder: DecisionRecorder) -> Flask:
    app = Flask(__name__, static_folder=None)

    @app.get("/metrics")
    def scrape() -> Response:
        recorder.flush()  # so that every answer that has left is counted
        return Response(generate_latest(metrics.registry), content_type=CONTENT_TYPE_PLAIN_0_0_4)

    return app


@cache
def _log_missing_certificate() -> None:
    """Logged because failurePolicy Ignore hides it; only once because anyone can cause it."""
    log.warning("refused a review that came with no client certificate; metrics count any more")


def _plain(text: str, status: int = 200) -> Response:
    return Response(f"{text}\n", status, content_type="text/plain; charset=utf-8")
