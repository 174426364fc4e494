import io
import weakref

import pytest
from werkzeug.exceptions import BadRequest

from webhook.server.http.bodies import SMALL_BODY_BYTES, BodyReader


class Parsed:
    pass


def test_a_refusal_keeps_neither_a_large_body_nor_what_was_parsed_from_it():
    seen = []

    def refuse(body):
        parsed = Parsed()
        seen.extend([body, weakref.ref(parsed)])
        try:
            raise ValueError("no review")
        except ValueError as error:
            raise BadRequest(str(error)) from None

    environ = {"wsgi.input": io.BytesIO(b" " * 2 * SMALL_BODY_BYTES)}
    with pytest.raises(BadRequest) as refusal:
        BodyReader().with_body(environ, refuse)

    body, parsed = seen
    assert (refusal.value.description, len(body), parsed()) == ("no review", 0, None)
