"""For `what-if` alone, until it reads DaemonPods."""

from webhook.placement.controller import Placement
from webhook.placement.daemon_pods import daemon_pods


def stranded_pods(placement: Placement) -> tuple[int, int]:
    stranded = daemon_pods(placement).stranded
    return stranded.nodes, stranded.at_most
