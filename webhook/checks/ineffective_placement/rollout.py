"""Pitfalls of the update strategy."""

from collections.abc import Iterator

from webhook.checks.sdk import Context, Detail, Finding, no_fix
from webhook.kube.host_ports import host_ports


def surge_host_port(context: Context) -> Iterator[Finding]:
    daemon_set = context.daemon_set
    if daemon_set.surges and (ports := host_ports(daemon_set.pod)):
        advice = (
            "the new pod waits for the port, and the old pod waits for the new one; "
            "use maxSurge: 0 with maxUnavailable: 1"
        )
        yield Finding(
            "surge-host-port",
            f"{daemon_set} has maxSurge and host port {ports[0]}, so every rollout will stall",
            details=lambda: [Detail(advice)],
            remedies=no_fix("change spec.updateStrategy; a fix changes only the pod spec"),
            path=("spec", "updateStrategy", "rollingUpdate", "maxSurge"),
        )
