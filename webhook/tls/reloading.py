"""A TLS context that follows a folder, and never trades a good pair for a bad one."""

import ssl
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple, NoReturn

from cryptography import x509

from webhook.common.errors import InputError, Location
from webhook.tls.folder import CERTIFICATE, KEY, read_file

ATTEMPTS = 5
SETTLING_SECONDS = 0.02  # for a writer that is between the key and the certificate


class _Loaded(NamedTuple):
    contents: dict[Path, bytes]
    context: ssl.SSLContext
    certificate: x509.Certificate


class ServingContext:
    """With `client_ca`, a client may show a certificate; the caller decides who has to."""

    def __init__(self, cert_dir: Path, client_ca: Path | None = None) -> None:
        self._certificate = cert_dir / CERTIFICATE
        self._key = cert_dir / KEY
        self._client_ca = client_ca
        self._loaded = self._load_settled(previous=None)

    @property
    def context(self) -> ssl.SSLContext:
        return self._loaded.context

    @property
    def not_after(self) -> datetime:
        return self._loaded.certificate.not_valid_after_utc

    def reload(self) -> bool:
        """Whether the files changed. If they are bad, raises InputError and keeps the last good."""
        previous = self._loaded
        loaded = self._load_settled(previous)
        # Checked each time, and not at the start: a wait for a clock must not be a crash loop.
        not_before = loaded.certificate.not_valid_before_utc
        if datetime.now(UTC) < not_before:
            raise _bad(self._certificate, f"is not valid until {not_before:%Y-%m-%d %H:%M} UTC")
        self._refuse_expired(loaded.certificate)
        self._loaded = loaded
        return loaded is not previous

    def _load_settled(self, previous: _Loaded | None) -> _Loaded:
        # The kubelet may swap the folder between two reads, so an outcome counts only if the
        # files read the same before and after. An error counts only if it stays.
        failure = InputError("the files keep changing", Location(str(self._certificate.parent)))
        for _ in range(ATTEMPTS):
            try:
                contents = self._read()
                if previous and contents == previous.contents:
                    return previous
                loaded = self._load(contents)
                if contents == self._read():
                    return loaded
            except InputError as error:
                failure = error
                time.sleep(SETTLING_SECONDS)
        raise failure

    def _read(self) -> dict[Path, bytes]:
        paths = (self._certificate, self._key, self._client_ca)
        return {path: read_file(path) for path in paths if path}

    def _load(self, contents: dict[Path, bytes]) -> _Loaded:
        certificate = self._parsed(contents[self._certificate])
        self._refuse_expired(certificate)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.minimum_version = ssl.TLSVersion.TLSv1_2
        self._load_pair(context)
        if self._client_ca:
            try:
                context.load_verify_locations(self._client_ca)
            except OSError as error:
                raise _bad(self._client_ca, "holds no PEM certificate") from error
            context.verify_mode = ssl.CERT_OPTIONAL
        return _Loaded(contents, context, certificate)

    def _parsed(self, pem: bytes) -> x509.Certificate:
        try:
            return x509.load_pem_x509_certificate(pem)
        except ValueError as error:
            raise _bad(self._certificate, "holds no PEM certificate") from error

    def _refuse_expired(self, certificate: x509.Certificate) -> None:
        not_after = certificate.not_valid_after_utc
        if not_after < datetime.now(UTC):
            raise _bad(self._certificate, f"expired on {not_after:%Y-%m-%d %H:%M} UTC")

    def _load_pair(self, context: ssl.SSLContext) -> None:
        def refuse_password() -> NoReturn:  # or OpenSSL would ask on the terminal
            raise _bad(self._key, "is encrypted; the server needs a key without a password")

        try:
            context.load_cert_chain(self._certificate, self._key, refuse_password)
        except OSError as error:
            reason = getattr(error, "reason", None)
            if reason in ("KEY_VALUES_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
                raise _bad(self._key, f"is not the key of {CERTIFICATE}") from error
            if reason:
                raise _bad(self._certificate, f"is refused by OpenSSL: {reason}") from error
            raise _bad(self._key, "holds no PEM private key") from error


def _bad(path: Path, cause: str) -> InputError:
    return InputError(f"this file {cause}", Location(str(path)))
