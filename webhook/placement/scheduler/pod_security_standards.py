"""The Pod Security Standards as one table, with the fields of a template that break each row.

Versions are minor versions of Kubernetes 1. A namespace may pin the policy to an earlier one than
its API server's.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple, get_args

from webhook.common import deadline
from webhook.kube.daemonset import DaemonSet
from webhook.kube.pod import Container
from webhook.kube.security import (
    APP_ARMOR_ANNOTATION,
    CONTAINER_SECCOMP_ANNOTATION,
    POD_SECCOMP_ANNOTATION,
    SecurityContext,
)
from webhook.placement.conventions import PodSecurityLevel

LEVELS: tuple[PodSecurityLevel, ...] = get_args(PodSecurityLevel)

_SINCE_WINDOWS = 25
_SINCE_USER_NAMESPACES = 35
_PROFILES = ("", "RuntimeDefault", "Localhost")
_CAPABILITIES = frozenset(
    (
        *("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD"),
        *("NET_BIND_SERVICE", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"),
    )
)
_VOLUMES = frozenset(
    (
        *("configMap", "csi", "downwardAPI", "emptyDir", "ephemeral", "image"),
        *("persistentVolumeClaim", "projected", "secret"),
    )
)
# Each with the policy version that first allows it.
_SE_LINUX_TYPES = {
    **dict.fromkeys(("", "container_t", "container_init_t", "container_kvm_t"), 0),
    "container_engine_t": 31,
}
_SYSCTLS = {
    "kernel.shm_rmid_forced": 0,
    "net.ipv4.ip_local_port_range": 0,
    "net.ipv4.ip_unprivileged_port_start": 0,
    "net.ipv4.ping_group_range": 0,
    "net.ipv4.tcp_syncookies": 0,
    "net.ipv4.ip_local_reserved_ports": 27,
    "net.ipv4.tcp_fin_timeout": 29,
    "net.ipv4.tcp_keepalive_intvl": 29,
    "net.ipv4.tcp_keepalive_probes": 29,
    "net.ipv4.tcp_keepalive_time": 29,
    "net.ipv4.tcp_rmem": 32,
    "net.ipv4.tcp_wmem": 32,
    "net.ipv4.tcp_notsent_lowat": 37,
    "net.ipv4.tcp_slow_start_after_idle": 37,
}
_UNSET = SecurityContext()


class Violation(NamedTuple):
    # A field with its value, as in `privileged: true`.
    setting: str
    # As in `container main`. Empty for a field of the pod itself.
    where: str = ""
    # The template lacks this setting, as opposed to having it.
    is_missing: bool = False


class _Subject:
    """A template, and the version of the policy that it is held against."""

    def __init__(self, daemon_set: DaemonSet, version: int) -> None:
        self.version = version
        self.pod = pod = daemon_set.pod
        self.annotations = daemon_set.pod_annotations
        self.containers: list[tuple[str, Container]] = [
            (f"container {container.name}", container)
            for container in (*pod.init_containers, *pod.containers)
        ]
        self.pod_context = pod.security_context or _UNSET
        self.container_contexts = [
            (where, container.security_context or _UNSET) for where, container in self.containers
        ]
        self.contexts = [("", self.pod_context), *self.container_contexts]

    def allows(self, since: Mapping[str, int], value: str) -> bool:
        return value in since and since[value] <= self.version


_Found = Iterator[Violation]
_Rule = Callable[[_Subject], _Found]


def _host_namespaces(subject: _Subject) -> _Found:
    pod = subject.pod
    shared = {"hostNetwork": pod.host_network, "hostPID": pod.host_pid, "hostIPC": pod.host_ipc}
    return (Violation(f"{field}: true") for field, value in shared.items() if value)


def _only(field: str, attribute: str, *allowed: object, in_pod: bool = True) -> _Rule:
    """For a field of a securityContext. Some exist only in a container's."""

    def found(subject: _Subject) -> _Found:
        for where, context in subject.contexts if in_pod else subject.container_contexts:
            if (value := getattr(context, attribute)) not in allowed:
                yield Violation(f"{field}: {'true' if value is True else value}", where)

    return found


def _host_path(subject: _Subject) -> _Found:
    for name, source, _ in subject.pod.volumes:
        if source == "hostPath":
            yield Violation(source, f"volume {name}")


def _host_ports(subject: _Subject) -> _Found:
    for where, container in subject.containers:
        for port in container.ports:
            if port.host_port:
                yield Violation(f"hostPort: {port.host_port}", where)
            elif subject.pod.host_network:
                yield Violation(f"port {port.container_port} on the host's network", where)


def _added_capabilities(allowed: frozenset[str]) -> _Rule:
    return lambda subject: (
        Violation(f"capabilities.add: {name}", where)
        for where, context in subject.container_contexts
        for name in context.added_capabilities
        if name not in allowed
    )


def _handler_hosts(subject: _Subject) -> _Found:
    for where, container in subject.containers:
        for field, handler in container.handlers.items():
            if handler and (handler.http_host or handler.tcp_host):
                action = "httpGet" if handler.http_host else "tcpSocket"
                yield Violation(f"{field}.{action}.host", where)


def _app_armor(subject: _Subject) -> _Found:
    yield from _only("appArmorProfile.type", "app_armor_profile", *_PROFILES)(subject)
    for key, value in subject.annotations.items():
        is_confined = value in ("", "runtime/default") or value.startswith("localhost/")
        if key.startswith(APP_ARMOR_ANNOTATION) and not is_confined:
            yield Violation(f"the annotation {key}: {value}")


def _seccomp_annotations(subject: _Subject) -> _Found:
    names = [CONTAINER_SECCOMP_ANNOTATION + container.name for _, container in subject.containers]
    for key in (POD_SECCOMP_ANNOTATION, *names):
        value = subject.annotations.get(key, "runtime/default")
        is_default = value in ("runtime/default", "docker/default")
        if not (is_default or value.startswith("localhost/")):
            yield Violation(f"the annotation {key}: {value}")


def _se_linux(subject: _Subject) -> _Found:
    for where, context in subject.contexts:
        if options := context.se_linux_options:
            if not subject.allows(_SE_LINUX_TYPES, options.type):
                yield Violation(f"seLinuxOptions.type: {options.type}", where)
            if options.user or options.role:
                yield Violation(f"seLinuxOptions.{'user' if options.user else 'role'}", where)


def _sysctls(subject: _Subject) -> _Found:
    for sysctl in subject.pod_context.sysctls:
        if not subject.allows(_SYSCTLS, sysctl.name):
            yield Violation(f"the sysctl {sysctl.name}")


def _volume_types(subject: _Subject) -> _Found:
    for name, source, _ in subject.pod.volumes:
        if source not in _VOLUMES and source != "hostPath":
            yield Violation(source, f"volume {name}")


def _privilege_escalation(subject: _Subject) -> _Found:
    for where, context in subject.container_contexts:
        if context.allow_privilege_escalation:
            yield Violation("allowPrivilegeEscalation: true", where)
        elif context.allow_privilege_escalation is None:
            yield Violation("allowPrivilegeEscalation: false", where, is_missing=True)


def _run_as_non_root(subject: _Subject) -> _Found:
    for where, context in subject.contexts:
        if context.run_as_non_root is False:
            yield Violation("runAsNonRoot: false", where)
        elif where and context.run_as_non_root is subject.pod_context.run_as_non_root is None:
            yield Violation("runAsNonRoot: true", where, is_missing=True)


def _run_as_user(subject: _Subject) -> _Found:
    return (
        Violation("runAsUser: 0", at)
        for at, context in subject.contexts
        if context.run_as_user == 0
    )


def _seccomp_set(subject: _Subject) -> _Found:
    for where, context in subject.container_contexts:
        if not (context.seccomp_profile or subject.pod_context.seccomp_profile):
            yield Violation("seccompProfile.type: RuntimeDefault", where, is_missing=True)


def _capabilities_dropped(subject: _Subject) -> _Found:
    for where, context in subject.container_contexts:
        if "ALL" not in context.dropped_capabilities:
            yield Violation("capabilities.drop: [ALL]", where, is_missing=True)


class Row(NamedTuple):
    name: str
    # Restricted includes baseline's rows.
    level: PodSecurityLevel
    violations: _Rule
    # The policy versions in which it holds.
    since: int = 0
    before: int | None = None
    # Windows pods are spared it.
    linux_only: bool = False
    # Pods with `hostUsers: false` are spared it, from policy version 1.35.
    host_users_only: bool = False


_privileged = _only("privileged", "privileged", False, in_pod=False)
_host_process = _only("windowsOptions.hostProcess", "host_process", False)
_seccomp = _only("seccompProfile.type", "seccomp_profile", *_PROFILES)
_proc_mount = _only("procMount", "proc_mount", "Default", in_pod=False)
_ONLY_BINDING = _added_capabilities(frozenset(["NET_BIND_SERVICE"]))

TABLE = (
    Row("host namespaces", "baseline", _host_namespaces),
    Row("privileged", "baseline", _privileged),
    Row("host process", "baseline", _host_process),
    Row("hostPath volumes", "baseline", _host_path),
    Row("host ports", "baseline", _host_ports),
    Row("capabilities", "baseline", _added_capabilities(_CAPABILITIES)),
    Row("probe hosts", "baseline", _handler_hosts, since=34),
    Row("AppArmor", "baseline", _app_armor),
    Row("seccomp", "baseline", _seccomp_annotations, before=19),
    Row("seccomp", "baseline", _seccomp, since=19),
    Row("SELinux", "baseline", _se_linux),
    Row("procMount", "baseline", _proc_mount, host_users_only=True),
    Row("sysctls", "baseline", _sysctls),
    Row("procMount", "restricted", _proc_mount),
    Row("volume types", "restricted", _volume_types),
    Row("privilege escalation", "restricted", _privilege_escalation, since=8, linux_only=True),
    Row("runAsNonRoot", "restricted", _run_as_non_root, host_users_only=True),
    Row("runAsUser", "restricted", _run_as_user, since=23, host_users_only=True),
    Row("seccomp", "restricted", _seccomp_set, since=19, linux_only=True),
    Row("capabilities", "restricted", _ONLY_BINDING, since=22, linux_only=True),
    Row("capabilities", "restricted", _capabilities_dropped, since=22, linux_only=True),
)


def violations(
    daemon_set: DaemonSet, level: PodSecurityLevel, version: int
) -> dict[Violation, str]:
    """Each with its row's name, in the table's order."""
    subject, pod = _Subject(daemon_set, version), daemon_set.pod
    levels = LEVELS[: LEVELS.index(level) + 1]
    is_windows = pod.os_name == "windows" and version >= _SINCE_WINDOWS
    has_own_users = not pod.host_users and version >= _SINCE_USER_NAMESPACES
    found: dict[Violation, str] = {}
    for row in TABLE:
        holds = row.level in levels and row.since <= version < (row.before or version + 1)
        if holds and not (
            (row.linux_only and is_windows) or (row.host_users_only and has_own_users)
        ):
            deadline.check()
            for violation in row.violations(subject):
                found[violation] = row.name
    return found
