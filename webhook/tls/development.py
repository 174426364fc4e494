"""Certificates for a server on one's own machine."""

import os
from datetime import UTC, datetime
from pathlib import Path

from webhook.common.errors import InputError, Location
from webhook.tls.certificates import new_authority, new_leaf
from webhook.tls.folder import AUTHORITIES, CERTIFICATE, KEY, write_files
from webhook.tls.renewal import Keyring

LOCAL_HOSTS = ("localhost", "127.0.0.1")


def ensure_certificates(cert_dir: Path) -> None:
    """Fills a folder that has no certificates yet. One that has any of the files is left alone."""
    if any(os.path.lexists(cert_dir / name) for name in (CERTIFICATE, KEY, AUTHORITIES)):
        return
    if os.environ.get("KUBERNETES_SERVICE_HOST"):
        # No API server would trust them, and under failurePolicy Ignore nobody would notice.
        raise InputError(
            f"no {CERTIFICATE} and {KEY}; in a cluster, mount a Secret here or pass --cert-secret",
            Location(str(cert_dir)),
        )
    now = datetime.now(UTC)
    authority = new_authority(now)
    write_files(cert_dir, Keyring(authority, new_leaf(authority, LOCAL_HOSTS, now)).serving_files())
