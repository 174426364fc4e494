"""`daemonguard serve`: the admission webhook."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from webhook.cli.options import cluster_name_option, context_option, kubeconfig_option
from webhook.common.times import parse_duration
from webhook.server.settings import Address, Settings

if TYPE_CHECKING:
    from webhook.server.http.runner import Site

_ADDRESS = re.compile(r"(?:\[(?P<ipv6>[^\]]+)\]|(?P<host>[\w.-]*)):(?P<port>\d{1,5})", re.ASCII)
# A watch is confirmed at most once a second, so anything shorter would flap.
_LEAST_STALENESS = 2
_NAMESPACE_FILE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


def _address(_context: click.Context, _option: click.Parameter, text: str | None) -> Address | None:
    if text is None:
        return None
    match = _ADDRESS.fullmatch(text)
    if not match or int(match["port"]) > 65535:
        raise click.BadParameter(f"{text!r} is not like 127.0.0.1:8443, [::1]:8443 or :8443")
    return Address(match["ipv6"] or match["host"], int(match["port"]))


def _staleness(_context: click.Context, _option: click.Parameter, text: str) -> float:
    try:
        seconds = parse_duration(text).total_seconds()
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    if seconds < _LEAST_STALENESS:
        raise click.BadParameter(f"it must be at least {_LEAST_STALENESS}s")
    return seconds


def _qualified(_context: click.Context, option: click.Parameter, name: str | None) -> str | None:
    """As NAMESPACE/NAME. The default is the pod's own, found where client-go finds it."""
    if not name or "/" in name:
        return name
    try:
        return f"{os.environ.get('POD_NAMESPACE') or _NAMESPACE_FILE.read_text().strip()}/{name}"
    except OSError:
        raise click.UsageError(f"outside a pod, give {option.opts[0]} as NAMESPACE/NAME") from None


@click.command("serve")
@click.option(
    "--policy",
    required=True,
    multiple=True,
    type=click.Path(path_type=Path),
    help="A policy file or folder. Changes are picked up. Repeatable.",
)
@click.option(
    "--listen",
    default="127.0.0.1:8443",
    show_default=True,
    metavar="HOST:PORT",
    callback=_address,
    help="Where to serve reviews and probes, over TLS. No host means every address.",
)
@click.option(
    "--metrics-listen",
    metavar="HOST:PORT",
    callback=_address,
    help="Where to serve /metrics, over plain HTTP. Off by default.",
)
@click.option(
    "--cert-dir",
    default="certs",
    show_default=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="Holds tls.crt and tls.key. Outside a cluster, an empty one gets a pair for localhost.",
)
@click.option(
    "--snapshot",
    "snapshots",
    multiple=True,
    metavar="FILE",
    help="Judge against this file, not a live cluster. Repeatable.",
)
@kubeconfig_option
@context_option
@click.option(
    "--max-staleness",
    default="10m",
    show_default=True,
    metavar="DURATION",
    callback=_staleness,
    help="How long to trust what is known while the API server is silent.",
)
@click.option(
    "--client-ca",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Answer reviews only to clients with a certificate from this authority.",
)
@click.option(
    "--unverified-callers",
    is_flag=True,
    help="Anyone can reach /validate, so name no nodes there, and write no Event for a denial.",
)
@click.option("--hide-node-names", is_flag=True, help="Leave node names out of messages.")
@click.option("--no-audit", is_flag=True, help="Do not audit the DaemonSets in the background.")
@click.option("--no-events", is_flag=True, help="Write no Events, of the audit or of denials.")
@click.option(
    "--policy-reports",
    is_flag=True,
    help="Keep the audit in the cluster as policy reports.",
)
@cluster_name_option
@click.option(
    "--cert-secret",
    metavar="[NAMESPACE/]NAME",
    callback=_qualified,
    help="Make and renew the certificates, and share them with other replicas in this Secret. "
    "The default namespace is the pod's own.",
)
@click.option("--service", metavar="NAME", help="With --cert-secret: the Service to certify.")
@click.option(
    "--webhook-configuration",
    metavar="NAME",
    help="The registration to report on in the metrics. With --cert-secret, its caBundle "
    "and a secret path are kept.",
)
@click.option(
    "--deleted-config-map",
    metavar="[NAMESPACE/]NAME",
    callback=_qualified,
    help="Remember deleted DaemonSets in this ConfigMap for 7 days, so that they can be restored.",
)
def command(listen: Address, metrics_listen: Address | None, **given: Any) -> None:
    """Run the admission webhook.

    Each decision is one JSON line on stdout. The rest of the log goes to stderr.
    """
    from webhook.server.http.runner import SharedBytes, run

    settings = Settings(**given)
    if settings.policy_reports and (settings.no_audit or settings.snapshots):
        raise click.UsageError("--policy-reports needs the audit of a live cluster")
    together = settings.cert_secret, settings.service, settings.webhook_configuration
    if (settings.cert_secret or settings.service) and not all(together):
        raise click.UsageError("--cert-secret, --service and --webhook-configuration go together")
    last_good_policy = SharedBytes()

    def load() -> "Site":
        # Imported after the fork, so that gunicorn's master stays small.
        from webhook.server.assembly import assemble

        return assemble(settings, last_good_policy)

    run(load, listen, metrics_listen)
