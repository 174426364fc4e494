"""The unguessable path at which the API server calls the webhook.

The API server shows a webhook no credential, but it does call the path in the registration. Under
failurePolicy Fail a failed call shows that path to the user, so it is replaced every hour.
"""

import re
import secrets

LIFETIME_SECONDS = 3600
# It holds the time when it was made, so that replicas need no other record of its age.
_PATTERN = re.compile(r"/review/(?P<made>[0-9]{1,12})-[0-9a-f]{32}")


def new_secret_path(now: float) -> str:
    return f"/review/{int(now)}-{secrets.token_hex(16)}"


def is_secret(path: str) -> bool:
    return bool(_PATTERN.fullmatch(path))


def without_secret_path(text: str) -> str:
    return _PATTERN.sub("/review/...", text)


def is_fresh(path: str, now: float) -> bool:
    """A path from the future is not, or a clock that was ahead would make it last."""
    match = _PATTERN.fullmatch(path)
    return match is not None and abs(now - int(match["made"])) < LIFETIME_SECONDS
