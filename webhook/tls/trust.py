"""Tells why an API server would refuse a serving certificate."""

from collections.abc import Sequence
from datetime import datetime

from cryptography import x509

from webhook.common.text import some_of
from webhook.tls.certificates import hosts_of, is_issued_by


def why_untrusted(chain_pem: bytes, bundle_pem: bytes, host: str, now: datetime) -> str | None:
    """The first fault in issuer, name or dates. Rarer ones, such as key usage, are not sought."""
    chain, roots = _certificates(chain_pem), _certificates(bundle_pem)
    if not chain:
        return "tls.crt holds no certificate"
    if not roots:
        return "the registration's caBundle holds no certificate"
    path = _path_to_root(chain, roots)
    if path is None:
        issuer = chain[-1].issuer.rfc4514_string()
        return f"wrong CA: the registration's caBundle lacks the issuer, {issuer}"
    names = hosts_of(chain[0])
    if not {host, f"*.{host.partition('.')[2]}"} & {name.lower() for name in names}:
        return f"wrong name: it is for {some_of(names) or 'no host'}, not for {host}"
    for certificate in path:
        subject = certificate.subject.rfc4514_string() or "the certificate"
        start, end = certificate.not_valid_before_utc, certificate.not_valid_after_utc
        if now > end:
            return f"{subject} expired on {end:%Y-%m-%d %H:%M} UTC"
        if now < start:
            return f"{subject} is not valid until {start:%Y-%m-%d %H:%M} UTC"
    return None


def expiry_of(chain_pem: bytes) -> datetime:
    return x509.load_pem_x509_certificate(chain_pem).not_valid_after_utc


def _certificates(pem: bytes) -> list[x509.Certificate]:
    try:
        return x509.load_pem_x509_certificates(pem)
    except ValueError:
        return []


def _path_to_root(
    chain: Sequence[x509.Certificate], roots: Sequence[x509.Certificate]
) -> list[x509.Certificate] | None:
    path: list[x509.Certificate] = []
    for certificate in chain:
        if path and not is_issued_by(path[-1], certificate):
            continue
        path.append(certificate)
        if certificate in roots:
            return path
        if issuers := [root for root in roots if is_issued_by(certificate, root)]:
            return [*path, max(issuers, key=lambda root: root.not_valid_after_utc)]
    return None
