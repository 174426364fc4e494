"""Keeps the Secret, the registration's caBundle and path, and this replica's files in step.

There is no leader. Every write names the version that was read, so of two replicas that act at
once one wins, and the other reads again and adopts the result.
"""

import logging
import time
from datetime import UTC, datetime
from http import HTTPStatus
from pathlib import Path

from webhook.cluster.api import ApiError
from webhook.cluster.api_object import ApiObject, if_found
from webhook.cluster.registration import (
    Registration,
    client_config_patch,
    files_in,
    registration_from,
    secret_patch,
)
from webhook.kube.raw import Json
from webhook.tls.folder import has_files, write_files
from webhook.tls.renewal import Keyring, Renewal, first_keyring, next_renewal

log = logging.getLogger(__name__)

ATTEMPTS = 5
FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 1, 30


class CertificateKeeper:
    def __init__(
        self, secret: ApiObject, registration: ApiObject, host: str, cert_dir: Path
    ) -> None:
        self._secret = secret
        self._registration = registration
        self._host = host
        self._cert_dir = cert_dir
        self._last_seen: tuple[Json | None, Json | None] | None = None
        self._failure: Exception | None = None
        self._retry_at, self._backoff = 0.0, FIRST_RETRY_SECONDS

    def step_if_needed(self) -> None:
        """Makes no call while neither followed object changes and no renewal is due."""
        seen = self._secret.current, self._registration.current
        if seen == self._last_seen:
            if self._failure and time.monotonic() < self._retry_at:
                raise self._failure.with_traceback(None)
            if not self._failure and self._is_up_to_date(*seen):
                return
        self._last_seen = seen
        try:
            self.step()
        except Exception as error:
            self._failure, self._retry_at = error, time.monotonic() + self._backoff
            self._backoff = min(2 * self._backoff, LONGEST_RETRY_SECONDS)
            raise
        self._failure, self._backoff = None, FIRST_RETRY_SECONDS

    def _is_up_to_date(self, secret: Json | None, registration: Json | None) -> bool:
        keyring = Keyring.from_files(files_in(secret)) if secret else None
        registered = registration_from(registration)
        if keyring is None or self._due(keyring, registered):
            return False
        if registered and registered.needs_new_path(time.time()):
            return False
        return has_files(self._cert_dir, keyring.serving_files())

    def step(self) -> None:
        """Does whatever is due. If the Secret has a pair, the folder gets it even on an error."""
        for attempt in range(1, ATTEMPTS + 1):
            try:
                self._reconcile()
                return
            except ApiError as error:
                if error.status != HTTPStatus.CONFLICT or attempt == ATTEMPTS:
                    raise

    def _reconcile(self) -> None:
        # The registration is read before the Secret. In the other order, a slow replica could
        # put an older bundle over a newer one.
        try:
            registration = registration_from(if_found(self._registration.read))
        except ApiError as error:
            if error.status == HTTPStatus.FORBIDDEN:
                self._follow_secret(registration=None)
            raise
        self._follow_secret(registration)

    def _follow_secret(self, registration: Registration | None) -> None:
        secret = self._secret.read()
        keyring, metadata = Keyring.from_files(files_in(secret)), secret["metadata"]
        try:
            if renewal := self._due(keyring, registration):
                self._secret.patch(
                    metadata["resourceVersion"], secret_patch(renewal.keyring.files())
                )
                keyring = renewal.keyring
                log.info(
                    "%s, in Secret %s/%s", renewal.summary, metadata["namespace"], metadata["name"]
                )
            if keyring and registration:
                self._update_registration(registration, keyring.bundle)
        finally:
            # Last, so that a pair is trusted before it is served.
            if keyring:
                write_files(self._cert_dir, keyring.serving_files())

    def _update_registration(self, registration: Registration, bundle: bytes) -> None:
        now = time.time()
        due = {
            "caBundle": not registration.carries(bundle),
            "path": registration.needs_new_path(now),
        }
        if fields := [field for field, is_due in due.items() if is_due]:
            patch = client_config_patch(registration, bundle, now)
            self._registration.patch(registration.version, patch)
            log.info("set the %s of %s", " and ".join(fields), registration.name)

    def _due(self, keyring: Keyring | None, registration: Registration | None) -> Renewal | None:
        now = datetime.now(UTC)
        if keyring is None:
            return first_keyring(self._host, now)
        published = registration is not None and registration.carries(keyring.bundle)
        return next_renewal(keyring, self._host, now, published=published)
