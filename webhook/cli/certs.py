"""`daemonguard certs`: an authority and a serving certificate, for a Secret of one's own."""

import ipaddress
import os
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import click

from webhook.common.errors import InputError, Location
from webhook.common.text import printable
from webhook.tls.certificates import Pair, hosts_of, new_authority, new_leaf
from webhook.tls.folder import AUTHORITIES, AUTHORITY_KEY, CERTIFICATE, KEY, read_file, write_files

DEFAULT_HOSTS = ("daemonguard.daemonguard.svc", "localhost", "127.0.0.1")
DNS_NAME = re.compile(r"(\*\.)?([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?(\.(?!$)|$))+", re.I | re.A)


def _checked_hosts(
    _context: click.Context, _option: click.Parameter, hosts: tuple[str, ...]
) -> tuple[str, ...]:
    for host in hosts:
        try:
            ipaddress.ip_address(host)
        except ValueError:
            if not DNS_NAME.fullmatch(host):
                raise click.BadParameter(f"{host!r} is no DNS name or IP address") from None
    return hosts


@click.command("certs")
@click.option(
    "--cert-dir",
    type=click.Path(file_okay=False, path_type=Path),
    default="certs",
    show_default=True,
    help="Where to write tls.crt, tls.key, ca.crt and ca.key.",
)
@click.option(
    "--host",
    "hosts",
    multiple=True,
    metavar="NAME",
    callback=_checked_hosts,
    help="A DNS name or IP address to serve; repeatable. The API server expects "
    f"SERVICE.NAMESPACE.svc.  [default: {', '.join(DEFAULT_HOSTS)}]",
)
@click.option(
    "--days",
    type=click.IntRange(1, 3650),
    default=365,
    show_default=True,
    help="How long the serving certificate lasts.",
)
@click.option(
    "--renew",
    is_flag=True,
    help="Replace tls.crt and tls.key. The authority stays, and the hosts unless --host is given.",
)
def command(cert_dir: Path, hosts: tuple[str, ...], days: int, renew: bool) -> None:
    """Make TLS certificates for a Secret of your own.

    The default install needs none: its replicas make and renew their own.
    """
    now = datetime.now(UTC)
    if renew:
        authority = _authority_to_renew_with(cert_dir, now)
        if not hosts:
            hosts = tuple(hosts_of(_read_pair(cert_dir / CERTIFICATE, cert_dir / KEY).certificate))
        files = {}
    else:
        _refuse_to_overwrite(cert_dir)
        authority = new_authority(now)
        files = {AUTHORITY_KEY: authority.key_pem, AUTHORITIES: authority.certificate_pem}

    leaf = new_leaf(authority, hosts or DEFAULT_HOSTS, now, timedelta(days=days))
    files |= {KEY: leaf.key_pem, CERTIFICATE: leaf.certificate_pem}
    write_files(cert_dir, files)
    click.echo(printable(f"wrote {', '.join(sorted(files))} to {cert_dir}"))
    click.echo(
        f"valid for {', '.join(hosts_of(leaf.certificate))} "
        f"until {leaf.certificate.not_valid_after_utc:%Y-%m-%d}"
    )


def _read_pair(certificate: Path, key: Path) -> Pair:
    try:
        return Pair.from_pem(read_file(certificate), read_file(key))
    except ValueError as error:
        cause = f"this file and {key.name} are not a pair that `daemonguard certs` made"
        raise InputError(cause, Location(str(certificate))) from error


def _authority_to_renew_with(cert_dir: Path, now: datetime) -> Pair:
    if os.path.lexists(cert_dir / CERTIFICATE) and not os.path.lexists(cert_dir / AUTHORITY_KEY):
        raise InputError(
            f"there is no {AUTHORITY_KEY} to renew with; if these are the development certificates "
            "of `serve`, remove them and leave out --renew",
            Location(str(cert_dir)),
        )
    authority = _read_pair(cert_dir / AUTHORITIES, cert_dir / AUTHORITY_KEY)
    expired = authority.certificate.not_valid_after_utc < now
    if expired or now < authority.certificate.not_valid_before_utc:
        fault = "has expired" if expired else "is not valid yet"
        cause = f"this authority {fault}; make a new one in an empty folder"
        raise InputError(cause, Location(str(cert_dir / AUTHORITIES)))
    return authority


def _refuse_to_overwrite(cert_dir: Path) -> None:
    renewable = os.path.lexists(cert_dir / AUTHORITY_KEY)
    advice = "pass --renew" if renewable else "remove the certificates there"
    for name in (CERTIFICATE, KEY, AUTHORITIES, AUTHORITY_KEY):
        if os.path.lexists(cert_dir / name):
            cause = f"this file exists; {advice}, or choose another --cert-dir"
            raise InputError(cause, Location(str(cert_dir / name)))
