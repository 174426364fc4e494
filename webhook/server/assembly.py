"""Puts the server together and starts its threads. This runs in gunicorn's worker."""

import gc
import logging
import time
from collections.abc import Iterator
from threading import Event, Thread

from prometheus_client.core import InfoMetricFamily, Metric

from webhook import __version__
from webhook.cluster.access import NodeAccess
from webhook.cluster.api import Api, connect
from webhook.cluster.api_object import ApiObject
from webhook.cluster.deleted_store import DeletedStore
from webhook.cluster.events import EventClient
from webhook.cluster.live import FixedCluster, LiveCluster
from webhook.cluster.registration import REGISTRATIONS, secret_named
from webhook.cluster.reports import REPORT_APIS, ReportClient
from webhook.common.errors import InputError, Location
from webhook.common.text import counted
from webhook.kube.daemonset import DaemonSet
from webhook.kube.raw import field_at
from webhook.report.policyreport import OUR_LABELS
from webhook.server.admission.recorder import DecisionRecorder
from webhook.server.admission.reviewer import Reviewer
from webhook.server.background.audit_metrics import audit_metrics
from webhook.server.background.auditor import Auditor
from webhook.server.background.certificate_keeper import CertificateKeeper
from webhook.server.background.periodic import PeriodicTask, repeat
from webhook.server.background.policy_reports import ReportKeeper
from webhook.server.background.reloading import PolicyFiles
from webhook.server.background.restores import RestoreKeeper
from webhook.server.events.denials import DenialEvents
from webhook.server.events.losses import LossEvents
from webhook.server.events.violations import ViolationEvents
from webhook.server.events.writer import EventWriter
from webhook.server.http.app import metrics_app, webhook_app
from webhook.server.http.callers import Callers, RegisteredPaths
from webhook.server.http.heap import return_free_memory, trim_heap
from webhook.server.http.runner import SharedBytes, Site
from webhook.server.metrics import Metrics, cache_metrics, gauge
from webhook.server.settings import Settings
from webhook.tls.certificates import service_host
from webhook.tls.development import ensure_certificates
from webhook.tls.folder import CERTIFICATE
from webhook.tls.reloading import ServingContext

log = logging.getLogger(__name__)

RELOAD_SECONDS = TRIM_SECONDS = 1
AUDIT_SECONDS = EVENT_SECONDS = RESTORE_SECONDS = 0.5
# In a fresh install the pod can start before its role is bound.
FIRST_CERTIFICATE_ATTEMPTS = 20


def assemble(settings: Settings, last_good_policy: SharedBytes) -> Site:
    policy = PolicyFiles(*settings.policy, last_good=last_good_policy)
    needs_api = settings.webhook_configuration or not settings.snapshots
    api = connect(settings.kubeconfig, settings.context) if needs_api else None
    live_api = None if settings.snapshots else api
    source = LiveCluster(live_api, settings.max_staleness) if live_api else _snapshot(settings)
    policy.name_cluster(settings.cluster_name or source.cluster.name)
    registration = None
    if api and settings.webhook_configuration:
        registration = ApiObject(api, REGISTRATIONS, settings.webhook_configuration).follow()
    keeper = _certificate_keeper(settings, api, registration)
    if keeper is None:
        ensure_certificates(settings.cert_dir)
    tls = ServingContext(settings.cert_dir, settings.client_ca)
    DaemonSet.model_rebuild()  # or the first review would pay for it

    policy_reload = PeriodicTask("reload the policy", policy.reload)
    tls_reload = PeriodicTask("reload the certificate", lambda: _reload(tls))
    tls_reload.run_once()  # so that a certificate that is not valid yet shows at once
    auditor = Auditor(policy, source)
    report_keepers = []
    if not settings.no_audit:
        repeat(AUDIT_SECONDS, PeriodicTask("audit the DaemonSets", auditor.step))
        if api and settings.policy_reports:
            report_keepers = [_start_reports(api, names, auditor) for names in REPORT_APIS]

    def state_metrics() -> Iterator[Metric]:
        yield from cache_metrics(source)
        meaning = "0 while the policy's files are bad, and the last good policy is in use."
        yield gauge("policy_load_success", meaning, not policy_reload.last_error)
        meaning = "The policy in use. `daemonguard audit -o json` gives the digest of your files."
        yield InfoMetricFamily("daemonguard_policy", meaning, {"digest": policy.policy.digest})
        meaning = "0 while the certificate's files are bad, expired or not valid yet."
        yield gauge("certificate_load_success", meaning, not tls_reload.last_error)
        meaning = "When the certificate in use expires."
        yield gauge("certificate_expiry_timestamp_seconds", meaning, tls.not_after.timestamp())
        if registration and registration.known:  # Unknown is not 0.
            meaning = "0 while the registration is deleted or has no webhook, so no review comes."
            yield gauge("registered", meaning, bool(field_at(registration.current, "webhooks")))
        if not settings.no_audit:
            yield from audit_metrics(auditor.latest)
        if report_keepers:
            meaning = "0 while neither CRD is installed, or a report cannot be written."
            outcomes = {reports.success for reports in report_keepers} - {None}
            yield gauge("policy_reports_success", meaning, outcomes == {True})

    metrics = Metrics(state_metrics)
    denials = _start_events(live_api, auditor) if live_api and not settings.no_events else None
    recorder = DecisionRecorder(metrics, denials)
    deleted = None
    if api and settings.deleted_config_map:
        deleted = DeletedStore(api, *settings.deleted_config_map.split("/", 1))
        step = RestoreKeeper(policy, source, deleted).step
        repeat(RESTORE_SECONDS, PeriodicTask("remember deleted DaemonSets", step))
    reviewer = Reviewer(
        files=policy,
        source=source,
        recorder=recorder,
        access=NodeAccess(live_api) if live_api else None,
        deleted=deleted,
        name_nodes=not settings.hide_node_names,
    )
    callers = _callers(settings, registration)
    app = webhook_app(reviewer, recorder, source.ready, metrics, callers)

    log.info("daemonguard %s has %s", __version__, counted(len(policy.policy.rules), "rule"))
    source.start()
    repeat(RELOAD_SECONDS, policy_reload)
    # On one thread, so that a reload never meets a pair that is half written.
    repeat(RELOAD_SECONDS, *filter(None, [keeper, tls_reload]))
    Thread(target=_tend_heap, args=[source.ready], daemon=True).start()
    return Site(app, lambda: tls.context, metrics_app(metrics, recorder), policy.force_reload)


def _snapshot(settings: Settings) -> FixedCluster:
    from webhook.inputs.snapshots.reading import read_snapshots

    state = read_snapshots(settings.snapshots)
    for warning in state.warnings:
        log.warning("%s", warning)
    cluster = state.cluster
    if cluster.fleet is None:
        raise InputError("the snapshot has no nodes", Location(settings.snapshots[0]))
    return FixedCluster(cluster)


def _certificate_keeper(
    settings: Settings, api: Api | None, registration: ApiObject | None
) -> PeriodicTask | None:
    """The task that renews our own certificates. Returns once the folder has a pair."""
    if not (api and registration and settings.cert_secret and settings.service):
        return None

    namespace, _, name = settings.cert_secret.partition("/")
    secret = secret_named(api, namespace, name)
    host = service_host(namespace, settings.service)
    keeper = CertificateKeeper(secret, registration, host, settings.cert_dir)
    task = PeriodicTask("keep the certificates", keeper.step)
    for _ in range(FIRST_CERTIFICATE_ATTEMPTS):
        task.run_once()
        if (settings.cert_dir / CERTIFICATE).exists():
            break
        time.sleep(0.5)
    else:
        raise InputError(f"cannot get a certificate: {task.last_error}")
    secret.follow()
    return PeriodicTask("keep the certificates", keeper.step_if_needed)


def _callers(settings: Settings, registration: ApiObject | None) -> Callers:
    paths = None
    if registration and settings.cert_secret:
        paths = RegisteredPaths(registration)
        repeat(RELOAD_SECONDS, PeriodicTask("follow the registration's path", paths.refresh))
    return Callers(
        paths,
        demand_certificate=settings.client_ca is not None,
        believe_public_path=not settings.unverified_callers,
    )


def _start_events(api: Api, auditor: Auditor) -> DenialEvents:
    writer = EventWriter(EventClient(api))
    denials, violations, losses = DenialEvents(writer), ViolationEvents(writer), LossEvents(writer)

    def step() -> None:
        clock, audit = time.monotonic(), auditor.latest
        denials.enqueue_due(clock)
        violations.record_audit(audit, clock)
        losses.record_audit(audit, clock)
        writer.write_some(clock)

    repeat(EVENT_SECONDS, PeriodicTask("write Events", step))
    return denials


def _start_reports(api: Api, names: tuple[str, str, str], auditor: Auditor) -> ReportKeeper:
    client = ReportClient(api, names, OUR_LABELS)
    keeper = ReportKeeper(client)
    task = PeriodicTask(
        f"keep the {client}", lambda: keeper.record_audit(auditor.latest, time.monotonic())
    )
    repeat(EVENT_SECONDS, task)
    return keeper


def _reload(tls: ServingContext) -> None:
    if tls.reload():
        log.info("reloaded the certificate, which expires on %s", f"{tls.not_after:%Y-%m-%d}")


def _tend_heap(ready: Event) -> None:
    ready.wait()
    return_free_memory()  # that of the first lists' pages
    # What exists now mostly stays. Frozen, it no longer lengthens the collector's pauses.
    gc.freeze()
    log.info("ready")
    repeat(TRIM_SECONDS, PeriodicTask("return free memory", trim_heap))
