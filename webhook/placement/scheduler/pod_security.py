"""Whether the PodSecurity admission plugin refuses a DaemonSet's pods."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from webhook.common.text import shortened, some_of
from webhook.kube import kinds
from webhook.kube.objects import SYSTEM_NAMESPACE
from webhook.kube.well_known import AUTOPILOT_LABELS
from webhook.placement.bitsets import union
from webhook.placement.causes import Cause
from webhook.placement.controller import Placement
from webhook.placement.conventions import PodSecurityLevel
from webhook.placement.notes import Note
from webhook.placement.scheduler import codes
from webhook.placement.scheduler.admission import refusal
from webhook.placement.scheduler.kubelet import newest_minor
from webhook.placement.scheduler.pod_security_standards import (
    LEVELS,
    Violation,
    violations,
)
from webhook.placement.selection import is_openshift

_LEVEL_LABEL = "pod-security.kubernetes.io/enforce"
_VERSION_LABEL = "pod-security.kubernetes.io/enforce-version"
_VERSION = re.compile(r"v1\.(0|[1-9][0-9]{0,8})")
# The oldest release that we support, and the newest whose rules are in the table.
SERVERS = (30, 37)
_MOST_SETTINGS = 6

# The rows that OpenShift's default SecurityContextConstraints and GKE Autopilot enforce too.
_HOST_ACCESS = ("host namespaces", "privileged", "hostPath volumes", "host ports")


class _Standard(NamedTuple):
    level: PodSecurityLevel
    # As written: `latest`, or like `v1.30`.
    version: str
    # Who asks for it, for messages.
    source: str

    def __str__(self) -> str:
        pinned = f" {self.version}" if _VERSION.fullmatch(self.version) else ""
        return f"Pod Security {self.level}{pinned}{self.source}"

    def version_on(self, server: int) -> int:
        """The plugin reads a version that it does not know as the latest."""
        pinned = _VERSION.fullmatch(self.version)
        return min(int(pinned[1]), server) if pinned else server


def pod_security_caveats(placement: Placement) -> Iterator[Note]:
    """Where something that we cannot see decides whether the pods may reach their host."""
    daemon_set, fleet, cluster = placement.daemon_set, placement.fleet, placement.cluster
    if is_openshift(fleet, cluster, placement.conventions) and (access := _host_access(placement)):
        account = daemon_set.pod.service_account_name
        whose = "its ServiceAccount" if daemon_set.abridged else f"ServiceAccount {account}"
        yield Note(
            "security-context-constraints",
            f"not modelled: on OpenShift it gets no pods unless {whose} may use an SCC "
            f"(SecurityContextConstraints) that allows {access}",
        )
    autopilot = union(fleet.with_label(*label) for label in AUTOPILOT_LABELS) & placement.covered
    # GKE's own agents need no allowlist.
    if (
        autopilot
        and daemon_set.namespace != SYSTEM_NAMESPACE
        and (access := _host_access(placement))
    ):
        yield Note(
            "autopilot-allowlist",
            f"not modelled: on GKE Autopilot it may need a WorkloadAllowlist that allows {access}",
        )
    is_unknown = not (_is_exempt(placement) or _namespace_is_known(placement))
    if is_unknown and violations(daemon_set, "baseline", SERVERS[1]):
        what = "the namespace's Pod Security level, which must be privileged for these pods"
        message = f"not evaluated: {what}; namespaces were not read"
        yield Note(codes.POD_SECURITY, message, missing=cluster.why_missing(kinds.NAMESPACE))


def pod_security(placement: Placement) -> Iterator[Cause | Note]:
    daemon_set = placement.daemon_set
    standard = _standard(placement)
    if standard is None or _is_exempt(placement) or not _namespace_is_known(placement):
        return
    if daemon_set.abridged:
        why = "the snapshot has no security settings, so take it again"
        yield Note(codes.POD_SECURITY, f"not evaluated: {standard}; {why}")
        return

    on_openshift = is_openshift(placement.fleet, placement.cluster, placement.conventions)
    oldest, newest = (
        [
            violation
            for violation in violations(daemon_set, standard.level, standard.version_on(server))
            # There, an SCC fills in what is missing before the plugin sees the pod.
            if not (on_openshift and violation.is_missing)
        ]
        for server in _possible_servers(placement)
    )
    # No row changes twice between the two, so what both refuse is refused by all in between.
    if certain := list(filter(set(newest).__contains__, oldest)):
        yield refusal(codes.POD_SECURITY, f"{standard} {_demands(certain)}", placement)
    elif oldest or newest:
        doubt = f"in some versions of Kubernetes, {standard} {_demands(oldest + newest)}"
        yield Note(codes.POD_SECURITY, f"not evaluated: {doubt}")


def _is_exempt(placement: Placement) -> bool:
    daemon_set, defaults = placement.daemon_set, placement.conventions.pod_security
    return (
        daemon_set.namespace in defaults.exempt_namespaces
        or daemon_set.pod.runtime_class_name in defaults.exempt_runtime_classes
    )


def _namespace_is_known(placement: Placement) -> bool:
    cluster = placement.cluster
    return placement.daemon_set.namespace in cluster.namespaces or cluster.knows(kinds.NAMESPACE)


def _possible_servers(placement: Placement) -> tuple[int, int]:
    """The oldest and the newest. No API server is older than a kubelet."""
    kubelet = newest_minor(placement.cluster.fleet or placement.fleet) or 0
    return max(SERVERS[0], kubelet), max(SERVERS[1], kubelet)


def _standard(placement: Placement) -> _Standard | None:
    """None where the level is privileged."""
    namespace = placement.cluster.namespaces.get(placement.daemon_set.namespace)
    labels, defaults = namespace.labels if namespace else {}, placement.conventions.pod_security
    version = labels.get(_VERSION_LABEL, defaults.enforce_version)
    if (level := labels.get(_LEVEL_LABEL, defaults.enforce)) == "privileged":
        return None
    if _LEVEL_LABEL not in labels:
        return _Standard(defaults.enforce, version, ", the cluster's default,")
    # The plugin takes a level that it does not know for restricted.
    return _Standard(level if level in LEVELS else "restricted", version, "")


def _host_access(placement: Placement) -> str:
    found = violations(placement.daemon_set, "baseline", SERVERS[1])
    return _settings(violation for violation, row in found.items() if row in _HOST_ACCESS)


def _demands(found: list[Violation]) -> str:
    forbidden = _settings(violation for violation in found if not violation.is_missing)
    required = _settings(violation for violation in found if violation.is_missing)
    parts = (forbidden and f"forbids {forbidden}", required and f"requires {required}")
    return ", and ".join(filter(None, parts))


def _settings(found: Iterable[Violation]) -> str:
    """As in `hostPID: true, hostPath (volume logs and 2 more)`."""
    places: dict[str, list[str]] = {}
    for setting, where, _ in found:
        places.setdefault(setting, []).append(where)
    # Neighbours that are wrong in the same places name them once.
    runs = groupby(list(places)[:_MOST_SETTINGS], lambda setting: _places(places[setting]))
    text = ", ".join(", ".join(shortened(setting, 120) for setting in run) + at for at, run in runs)
    hidden = len(places) - _MOST_SETTINGS
    return f"{text} and {hidden} more" if hidden > 0 else text


def _places(places: list[str]) -> str:
    return f" ({some_of([place or 'pod' for place in places], limit=1)})" if any(places) else ""
