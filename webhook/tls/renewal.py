"""Decides what the self-managed Secret should hold next. It does no I/O and reads no clock.

The certificates are the whole state, so any replica can take the next step. An authority is
replaced in three steps, with a pause between them for every API server and replica to follow:

1. trust both: a new authority joins the bundle, and the old one's key is thrown away;
2. swap: once the registration carries that bundle, the new authority signs a new leaf;
3. drop: the old authority leaves the bundle.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import NamedTuple

from cryptography import x509

from webhook.tls.certificates import (
    BACKDATING,
    Pair,
    bundle_pem,
    hosts_of,
    is_issued_by,
    new_authority,
    new_leaf,
)
from webhook.tls.folder import AUTHORITIES, AUTHORITY_KEY, CERTIFICATE, KEY

LONGEST_PAUSE = timedelta(hours=1)


@dataclass(frozen=True)
class Keyring:
    """What the Secret holds."""

    authority: Pair
    leaf: Pair
    retiring: tuple[x509.Certificate, ...] = ()

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> "Keyring | None":
        """None if the Secret is empty or damaged."""
        try:
            _, *retiring = x509.load_pem_x509_certificates(files[AUTHORITIES])
            authority = Pair.from_pem(files[AUTHORITIES], files[AUTHORITY_KEY])
            leaf = Pair.from_pem(files[CERTIFICATE], files[KEY])
        except (KeyError, ValueError):
            return None
        return cls(authority, leaf, tuple(retiring))

    @property
    def bundle(self) -> bytes:
        return bundle_pem([self.authority.certificate, *self.retiring])

    @property
    def issuers_of_leaf(self) -> tuple[x509.Certificate, ...]:
        trusted = (self.authority.certificate, *self.retiring)
        return tuple(issuer for issuer in trusted if is_issued_by(self.leaf.certificate, issuer))

    def serving_files(self) -> dict[str, bytes]:
        return {
            KEY: self.leaf.key_pem,
            CERTIFICATE: self.leaf.certificate_pem,
            AUTHORITIES: self.bundle,
        }

    def files(self) -> dict[str, bytes]:
        return self.serving_files() | {AUTHORITY_KEY: self.authority.key_pem}


class Renewal(NamedTuple):
    keyring: Keyring
    summary: str


def first_keyring(host: str, now: datetime) -> Renewal:
    authority = new_authority(now)
    keyring = Keyring(authority, new_leaf(authority, [host], now))
    return Renewal(keyring, "made an authority and a serving certificate")


def next_renewal(keyring: Keyring, host: str, now: datetime, *, published: bool) -> Renewal | None:
    """The step that is due, if any. `published`: the registration has this keyring's bundle."""
    authority, leaf = keyring.authority.certificate, keyring.leaf.certificate
    if now >= authority.not_valid_after_utc:
        return first_keyring(host, now)

    def reissued(summary: str) -> Renewal:
        return Renewal(replace(keyring, leaf=new_leaf(keyring.authority, [host], now)), summary)

    if now < authority.not_valid_before_utc:
        return _with_authority_valid_now(keyring, host, now)
    if not _has_valid_leaf(keyring, host, now):
        return reissued("replaced a serving certificate that was not valid")

    if not is_issued_by(leaf, authority):
        if published and now >= _after_pause(authority, deadline=leaf.not_valid_after_utc):
            return reissued("moved the serving certificate to the new authority")
    elif keyring.retiring:
        deadline = max(old.not_valid_after_utc for old in keyring.retiring)
        if now >= _after_pause(leaf, deadline):
            return Renewal(replace(keyring, retiring=()), "dropped the old authority")
    elif _is_aging(authority, now):
        both = Keyring(new_authority(now), keyring.leaf, retiring=(authority,))
        return Renewal(both, "added a new authority beside the old one")
    elif _is_aging(leaf, now):
        return reissued("renewed the serving certificate")
    return None


def _with_authority_valid_now(keyring: Keyring, host: str, now: datetime) -> Renewal:
    """The old leaf's issuer stays trusted for a while, in case it is our clock that is wrong."""
    renewed = Keyring(new_authority(now), keyring.leaf, retiring=keyring.issuers_of_leaf)
    if not _has_valid_leaf(renewed, host, now):
        renewed = replace(renewed, leaf=new_leaf(renewed.authority, [host], now))
    return Renewal(renewed, "replaced an authority that was not valid yet")


def _has_valid_leaf(keyring: Keyring, host: str, now: datetime) -> bool:
    leaf = keyring.leaf.certificate
    return (
        _is_valid(leaf, now)
        and host in hosts_of(leaf)
        and any(_is_valid(issuer, now) for issuer in keyring.issuers_of_leaf)
    )


def _is_valid(certificate: x509.Certificate, now: datetime) -> bool:
    return certificate.not_valid_before_utc <= now < certificate.not_valid_after_utc


def _issued(certificate: x509.Certificate) -> datetime:
    return certificate.not_valid_before_utc + BACKDATING


def _is_aging(certificate: x509.Certificate, now: datetime) -> bool:
    """In the last third of its life."""
    end = certificate.not_valid_after_utc
    return end - now < (end - _issued(certificate)) / 3


def _after_pause(newest: x509.Certificate, deadline: datetime) -> datetime:
    """When the next step is due. The pause shrinks if the server was down until near expiry."""
    start = _issued(newest)
    return start + min(LONGEST_PAUSE, (deadline - start) / 4)
