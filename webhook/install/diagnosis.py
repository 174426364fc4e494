"""Checks each step from the API server to the webhook, and says which one fails."""

import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import cached_property
from http import HTTPStatus
from typing import Literal, NamedTuple

from webhook.cluster import installation
from webhook.cluster.api import Api, ApiError
from webhook.cluster.api_object import if_found
from webhook.cluster.installation import Permission
from webhook.cluster.registration import (
    PUBLIC_PATH,
    Registration,
    ca_bundle_of,
    files_in,
    read_registration,
    secret_named,
)
from webhook.cluster.secret_path import is_fresh, is_secret, without_secret_path
from webhook.common.errors import InputError
from webhook.common.text import counted, some_of
from webhook.install.probe import send_probe
from webhook.install.workload import Workload
from webhook.kube.kinds import REQUIRED
from webhook.kube.raw import Json
from webhook.policy.loading import default_policy
from webhook.tls.certificates import service_host
from webhook.tls.folder import CERTIFICATE
from webhook.tls.trust import expiry_of, why_untrusted

REINSTALL = "apply the manifests again, or run helm upgrade"


class Outcome(NamedTuple):
    status: Literal["ok", "note", "failed", "unknown"]
    text: str
    advice: str = ""


_BEHIND_A_URL = Outcome("note", "not verified, unless the server runs with --client-ca")


def diagnose(api: Api, configuration: str, namespace: str | None) -> Iterator[tuple[str, Outcome]]:
    """Each subject with its outcome. The dry run goes to `namespace`."""
    try:
        registration = read_registration(api, configuration)
    except ApiError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        yield "registration", Outcome("unknown", error.message)
        yield from _probe_outcomes(api, namespace or "default", {}, None, cause_found=False)
        return
    if registration is None:
        cause = f"not registered: there is no ValidatingWebhookConfiguration {configuration}"
        yield "registration", Outcome("failed", cause, REINSTALL)
        return
    webhook = next(filter(_guards_daemon_sets, registration.webhooks), None)
    if webhook is None:
        cause = f"not registered: {configuration} does not cover CREATE and UPDATE of daemonsets"
        yield "registration", Outcome("failed", cause, REINSTALL)
        return
    yield "registration", Outcome("ok", _settings_of(configuration, webhook))

    service = webhook["clientConfig"].get("service")
    backend = _Backend(api, registration, webhook) if service else None
    cause_found = False
    for subject, outcome in backend.outcomes() if backend else [("callers", _BEHIND_A_URL)]:
        cause_found |= outcome.status == "failed"
        yield subject, outcome
    namespace = namespace or (service["namespace"] if service else "default")
    yield from _probe_outcomes(api, namespace, webhook, backend, cause_found=cause_found)


def _guards_daemon_sets(webhook: Json) -> bool:
    operations = {
        operation
        for rule in webhook.get("rules") or ()
        if {"apps", "*"} & set(rule["apiGroups"])
        and {"daemonsets", "daemonsets/*", "*", "*/*"} & set(rule["resources"])
        for operation in rule["operations"]
    }
    return "*" in operations or {"CREATE", "UPDATE"} <= operations


def _settings_of(configuration: str, webhook: Json) -> str:
    text = f"{configuration}, with failurePolicy {webhook['failurePolicy']}"
    selectors = [key for key in ("namespaceSelector", "objectSelector") if webhook.get(key)]
    return f"{text}, narrowed by its {' and '.join(selectors)}" if selectors else text


def _probe_outcomes(
    api: Api, namespace: str, webhook: Json, backend: "_Backend | None", *, cause_found: bool
) -> Iterator[tuple[str, Outcome]]:
    """`webhook` is empty if the registration may not be read."""
    echo = send_probe(api, namespace)
    if not echo.answered:
        yield "dry run", _why_unanswered(echo.refusal, webhook, namespace, cause_found=cause_found)
        return
    yield "dry run", Outcome("ok", "the API server called the webhook, and it answered")
    for fault in echo.faults:
        yield "replica", Outcome("failed", fault, "its log has the cause")
    if not echo.faults:
        healthy = "the one that answered has its policy and the cluster's data"
        yield "replica", Outcome("ok", healthy)
    if not echo.digest:
        text = "the replica names its policy only to those whom it may show the nodes"
        yield "policy", Outcome("unknown", text, "see the metric daemonguard_policy_info")
    else:
        yield "policy", backend.policy(echo.digest) if backend else Outcome("ok", echo.digest)
    # The default policy guesses at the names of agents, so its idle rules are no mistake.
    if echo.digest != default_policy().digest:
        yield from (("policy", Outcome("note", note)) for note in echo.notes)


def _why_unanswered(
    refusal: ApiError | None, webhook: Json, namespace: str, *, cause_found: bool
) -> Outcome:
    if refusal and not refusal.status:
        raise refusal
    quoted_name = f'"{webhook["name"]}"' if webhook else '"'
    if refusal and f"failed calling webhook {quoted_name}" not in refusal.message:
        missing = refusal.status == HTTPStatus.NOT_FOUND
        need = "the namespace" if missing else "the right to create daemonsets in"
        advice = f"the dry run needs {need} {namespace}; -n picks another"
        return Outcome("unknown", f"it was stopped before the webhook: {refusal.message}", advice)

    if refusal:
        cause = without_secret_path(refusal.message)
        text = f"no answer, so changes to DaemonSets are refused: {cause}"
    else:
        text = f"no answer, so DaemonSets in {namespace} are admitted unseen"
    if cause_found:
        return Outcome("failed", text)
    if not webhook:
        advice = "someone who may read the registration can find out why"
    elif not refusal and (webhook.get("namespaceSelector") or webhook.get("objectSelector")):
        advice = f"the registration's selectors may leave out {namespace}; -n picks another"
    else:
        advice = (
            "look for a firewall or NetworkPolicy between the API server and the pods, or for "
            "--client-ca with an API server that shows no certificate"
        )
    return Outcome("failed", text, advice)


class _Backend:
    """The Service that a registration names, and the Deployment of the same name."""

    def __init__(self, api: Api, registration: Registration, webhook: Json) -> None:
        service = webhook["clientConfig"]["service"]
        self._api = api
        self._registration = registration
        self._bundle = ca_bundle_of(webhook)
        self._namespace, self._name = service["namespace"], service["name"]
        self._port = service["port"]

    def outcomes(self) -> Iterator[tuple[str, Outcome]]:
        checks: dict[str, Callable[[], Outcome]] = {
            "endpoints": self._endpoints,
            "certificate": self._certificate,
            "permissions": self._permissions,
            "callers": self._callers,
        }
        for subject, check in checks.items():
            try:
                yield subject, check()
            except ApiError as error:
                yield subject, Outcome("unknown", error.message)

    def policy(self, digest: str) -> Outcome:
        """Names the policy that a replica has loaded, if it is the one that is stored."""
        try:
            stored = self._workload.read_policy()
        except InputError as error:
            return Outcome("note", digest, f"it was not compared with the stored one: {error}")
        if stored.policy.digest != digest:
            advice = f"{stored.origin} holds another, which the replicas load within two minutes"
            return Outcome("note", digest, advice)
        is_default = digest == default_policy().digest
        what = "the default policy" if is_default else counted(len(stored.policy.rules), "rule")
        return Outcome("ok", f"{what}, from {stored.origin} ({digest})")

    @cached_property
    def _workload(self) -> Workload:
        return Workload(self._api, self._namespace, self._name)

    @property
    def _replicas_mend_it(self) -> str:
        log = f"kubectl -n {self._namespace} logs deployment/{self._name}"
        return f"a replica mends this within seconds, once one runs; see {log}"

    def _endpoints(self) -> Outcome:
        service = f"Service {self._namespace}/{self._name}"
        ports = if_found(lambda: installation.service_ports(self._api, self._namespace, self._name))
        if ports is None:
            return Outcome("failed", f"no endpoints: there is no {service}", REINSTALL)
        if self._port not in ports:
            return Outcome("failed", f"{service} has no port {self._port}", REINSTALL)
        if ready := installation.count_ready_endpoints(self._api, self._namespace, self._name):
            return Outcome("ok", f"{service} has {counted(ready, 'ready pod')}")
        advice = f"see kubectl -n {self._namespace} describe pods"
        return Outcome("failed", f"no endpoints: {service} has no ready pod", advice)

    def _certificate(self) -> Outcome:
        secret, self_managed = self._workload.secret, self._workload.self_managed
        if secret is None:
            return Outcome("unknown", "the Deployment does not take it from a Secret")
        stored = if_found(secret_named(self._api, self._namespace, secret).read)
        if stored is None:
            advice = REINSTALL if self_managed else "create it, or see what cert-manager says"
            return Outcome("failed", f"there is no Secret {self._namespace}/{secret}", advice)
        chain = files_in(stored).get(CERTIFICATE, b"")
        host = service_host(self._namespace, self._name)
        fault = why_untrusted(chain, self._bundle, host, datetime.now(UTC))
        if fault is None:
            return Outcome("ok", f"trusted for {host} until {expiry_of(chain):%Y-%m-%d}")
        if self_managed:
            advice = self._replicas_mend_it
        else:
            advice = f"the Secret needs a valid certificate for {host}, and caBundle its CA"
        return Outcome("failed", f"{fault} (Secret {self._namespace}/{secret})", advice)

    def _callers(self) -> Outcome:
        paths = self._registration.paths
        if self._workload.demands_client_certificate:
            return Outcome("ok", "verified by a client certificate")
        if PUBLIC_PATH in paths or not self._workload.self_managed:
            text = "not verified: whoever reaches the port can ask for a review, in any user's name"
            return Outcome("note", text, "set tls.clientCA, or limit them with a NetworkPolicy")
        if not all(map(is_secret, paths)):
            text = "not verified: the registration has no secret path yet"
            return Outcome("failed", text, self._replicas_mend_it)
        if not all(is_fresh(path, time.time()) for path in paths):
            text = "verified by a secret path, but it is overdue for replacement"
            return Outcome("note", text, self._replicas_mend_it)
        return Outcome("ok", "verified by a secret path, which is replaced every hour")

    def _permissions(self) -> Outcome:
        account = self._workload.service_account
        missing = [
            str(permission)
            for permission in self._needed()
            if not installation.is_allowed(self._api, self._namespace, account, permission)
        ]
        who = f"ServiceAccount {self._namespace}/{account}"
        if missing:
            cause = f"missing permission: {who} may not {some_of(missing, limit=6)}"
            return Outcome("failed", cause, REINSTALL)
        return Outcome("ok", f"{who} has all that it needs")

    def _needed(self) -> Iterator[Permission]:
        for kind in REQUIRED:
            for verb in ("list", "watch"):
                yield Permission(verb, kind.api_version.rpartition("/")[0], kind.plural)
        yield Permission("create", "", "events")
        yield Permission("create", "authorization.k8s.io", "subjectaccessreviews")
        workload = self._workload
        registrations = ("admissionregistration.k8s.io", "validatingwebhookconfigurations")
        for verb in ("get", "watch", "patch"):
            if workload.deleted_config_map:
                yield Permission(
                    verb, "", "configmaps", workload.deleted_config_map, self._namespace
                )
            if workload.secret and workload.self_managed:
                yield Permission(verb, "", "secrets", workload.secret, self._namespace)
                yield Permission(verb, *registrations, self._registration.name)
