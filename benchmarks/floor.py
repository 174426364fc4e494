"""The least that a Flask webhook can cost: on our gunicorn, it reads the body and says yes."""

import sys
from pathlib import Path

from flask import Flask, Response, request

from webhook.server.http.runner import Site, run
from webhook.server.settings import Address
from webhook.tls.reloading import ServingContext


def site(cert_dir: Path) -> Site:
    app = Flask(__name__)
    context = ServingContext(cert_dir).context

    @app.post("/validate")
    def validate() -> Response:
        request.get_data()
        return Response(b'{"response":{"allowed":true}}', content_type="application/json")

    return Site(app, lambda: context, app)


if __name__ == "__main__":
    run(lambda: site(Path(sys.argv[1])), Address("127.0.0.1", int(sys.argv[2])))
