"""The routes."""

import time
from threading import Event, get_ident

from flask import Flask, Response, request
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from werkzeug.exceptions import HTTPException, MethodNotAllowed, NotFound

from webhook.cluster.registration import PUBLIC_PATH
from webhook.server.admission.recorder import DecisionRecorder
from webhook.server.admission.reviewer import Reviewer
from webhook.server.http.bodies import SMALL_BODY_BYTES, Body, BodyReader
from webhook.server.http.callers import Callers
from webhook.server.metrics import Metrics

# No API server waits longer than 30 s, and every wait and loop in a review has a deadline.
STUCK_SECONDS = 35


def webhook_app(
    reviewer: Reviewer, recorder: DecisionRecorder, ready: Event, metrics: Metrics, callers: Callers
) -> Flask:
    app = Flask(__name__, static_folder=None)
    bodies = BodyReader()
    reviewing_since: dict[int, float] = {}  # by thread

    @app.route("/", methods=["GET", "POST"])
    @app.route("/<path:_path>", methods=["GET", "POST"])
    def review(_path: str = "") -> Response:
        arrived, environ = time.perf_counter(), request.environ
        if request.method != "POST":
            raise MethodNotAllowed(["POST"]) if request.path == PUBLIC_PATH else NotFound()
        trusted, query = callers.is_trusted(request), environ["QUERY_STRING"]

        def respond(body: Body) -> bytes:
            reviewing_since[get_ident()] = time.perf_counter()
            try:
                answer = reviewer.respond(body, query, arrived, trusted=trusted)
            finally:
                del reviewing_since[get_ident()]
            if len(body) >= SMALL_BODY_BYTES:
                recorder.flush()  # or the parsed body would outlive its turn
            return answer

        response = Response(bodies.with_body(environ, respond), content_type="application/json")
        response.call_on_close(recorder.flush)  # once it has left, or the caller has gone
        return response

    @app.get("/healthz")
    def healthz() -> Response:
        # Python cannot stop a thread, so only a restart frees what a stuck review holds.
        overdue = time.perf_counter() - STUCK_SECONDS
        is_stuck = any(since < overdue for since in reviewing_since.copy().values())
        return _plain("a review is stuck", 503) if is_stuck else _plain("ok")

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

    return app


def metrics_app(metrics: Metrics, recorder: DecisionRecorder) -> Flask:
    app = Flask(__name__, static_folder=None)

    @app.get("/metrics")
    def scrape() -> Response:
        recorder.flush()  # so that every answer that has left is counted
        return Response(generate_latest(metrics.registry), content_type=CONTENT_TYPE_PLAIN_0_0_4)

    return app


def _plain(text: str, status: int = 200) -> Response:
    return Response(f"{text}\n", status, content_type="text/plain; charset=utf-8")
