"""Who may ask for a review, and whether we believe what it says of the requester."""

import logging
import math
import time
from functools import cache
from threading import Lock

from flask import Request
from werkzeug.exceptions import Forbidden, NotFound

from webhook.cluster.api import ApiError
from webhook.cluster.api_object import ApiObject, if_found
from webhook.cluster.registration import PUBLIC_PATH, registration_from
from webhook.cluster.secret_path import is_secret
from webhook.kube.raw import Json

log = logging.getLogger(__name__)

# How long a path still works once the registration no longer names it. An API server may learn of
# the change later than we do.
SECRET_PATH_GRACE_SECONDS = 60
GUESSABLE_PATH_GRACE_SECONDS = 10
# Anyone can make us read the registration again, so reads keep this far apart.
READ_INTERVAL_SECONDS = 0.2
READ_WAIT_SECONDS = 1


class RegisteredPaths:
    """The paths that the registration names, or named a moment ago."""

    def __init__(self, registration: ApiObject) -> None:
        self._registration = registration
        self._valid_until: dict[str, float] = {}
        self._updating, self._reading = Lock(), Lock()
        self._read_at = -math.inf

    def refresh(self) -> None:
        """To be called every second, since a path's grace runs from the last call that saw it."""
        self._remember(self._registration.current)

    def __contains__(self, path: str) -> bool:
        if not self._is_known(path):
            self.refresh()
        if not self._is_known(path):
            # The API server may call a new path before our watch has told us of it.
            self._read_again()
        return self._is_known(path)

    def _is_known(self, path: str) -> bool:
        return time.monotonic() < self._valid_until.get(path, -math.inf)

    def _remember(self, found: Json | None) -> None:
        registration = registration_from(found)
        with self._updating:
            now = time.monotonic()
            valid_until = {path: end for path, end in self._valid_until.items() if end > now}
            for path in registration.paths if registration else ():
                valid_until[path] = now + (
                    SECRET_PATH_GRACE_SECONDS if is_secret(path) else GUESSABLE_PATH_GRACE_SECONDS
                )
            self._valid_until = valid_until

    def _read_again(self) -> None:
        """One read serves all the requests that arrived before it began."""
        arrived = time.monotonic()
        if not self._reading.acquire(timeout=READ_WAIT_SECONDS):
            return
        try:
            if self._read_at < arrived:
                time.sleep(max(0, self._read_at + READ_INTERVAL_SECONDS - time.monotonic()))
                self._read_at = time.monotonic()
                self._remember(if_found(self._registration.read))
        except ApiError:
            pass  # The watch logs why the registration cannot be read.
        finally:
            self._reading.release()


class Callers:
    """Without `paths`, the registration is not ours to write, and reviews come to /validate."""

    def __init__(
        self,
        paths: RegisteredPaths | None = None,
        *,
        demand_certificate: bool = False,
        believe_public_path: bool = True,
    ) -> None:
        self._paths = paths
        self._demand_certificate = demand_certificate
        self._believe_public_path = believe_public_path

    def is_trusted(self, request: Request) -> bool:
        """Whether to believe the review's `userInfo`. Raises for a caller that gets no review."""
        path = request.path
        if self._paths is None and path != PUBLIC_PATH:
            raise NotFound
        # The handshake has verified any certificate; it cannot demand one, as probes have none.
        if self._demand_certificate and not request.environ["gunicorn.socket"].getpeercert(True):
            _log_missing_certificate()
            raise Forbidden("a review needs a client certificate")
        if self._paths is not None and path not in self._paths:
            raise Forbidden("reviews are answered only at the path that the registration names")
        # Whoever registers /validate has chosen to limit the callers by other means.
        is_verified = self._demand_certificate or is_secret(path)
        return is_verified or (path == PUBLIC_PATH and self._believe_public_path)


@cache
def _log_missing_certificate() -> None:
    """Logged because failurePolicy Ignore hides it; only once because anyone can cause it."""
    log.warning("refused a review that came with no client certificate; metrics count any more")
