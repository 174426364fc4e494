"""Keeps the Secret, the registration's caBundle and this replica's files in step.

There is no leader. Every write names the version that was read, so of two replicas that act at
once one wins, and the other reads again and adopts the result.
"""

import logging
from datetime import UTC, datetime
from http import HTTPStatus
from pathlib import Path

from webhook.cluster.api import Api, ApiError
from webhook.cluster.registration import (
    Registration,
    read_registration,
    read_secret,
    write_ca_bundle,
    write_secret,
)
from webhook.tls.certificates import service_host
from webhook.tls.folder import write_files
from webhook.tls.renewal import Keyring, Renewal, first_keyring, next_renewal

log = logging.getLogger(__name__)

ATTEMPTS = 5


class CertificateKeeper:
    """`secret` is NAMESPACE/NAME, and `service` is in the same namespace."""

    def __init__(
        self, api: Api, secret: str, service: str, configuration: str, cert_dir: Path
    ) -> None:
        self._api = api
        self._namespace, _, self._secret = secret.partition("/")
        self._host = service_host(self._namespace, service)
        self._configuration = configuration
        self._cert_dir = cert_dir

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
            registration = read_registration(self._api, self._configuration)
        except ApiError as error:
            if error.status == HTTPStatus.FORBIDDEN:
                self._follow_secret(registration=None)
            raise
        self._follow_secret(registration)

    def _follow_secret(self, registration: Registration | None) -> None:
        secret = read_secret(self._api, self._namespace, self._secret)
        keyring = Keyring.from_files(secret.files)
        try:
            if renewal := self._due(keyring, registration):
                files = renewal.keyring.files()
                write_secret(self._api, self._namespace, self._secret, files, secret.version)
                keyring = renewal.keyring
                log.info("%s, in Secret %s/%s", renewal.summary, self._namespace, self._secret)
            if keyring and registration and not registration.carries(keyring.bundle):
                write_ca_bundle(self._api, registration, keyring.bundle)
                log.info("set the caBundle of %s", registration.name)
        finally:
            # Last, so that a pair is trusted before it is served.
            if keyring:
                write_files(self._cert_dir, keyring.serving_files())

    def _due(self, keyring: Keyring | None, registration: Registration | None) -> Renewal | None:
        now = datetime.now(UTC)
        if keyring is None:
            return first_keyring(self._host, now)
        published = registration is not None and registration.carries(keyring.bundle)
        return next_renewal(keyring, self._host, now, published=published)
