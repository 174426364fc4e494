"""Puts the server together and starts its threads. This runs in gunicorn's worker."""

import gc
import logging
import time
from threading import Event, Thread

from webhook import __version__
from webhook.cluster.access import NodeAccess
from webhook.cluster.api import Api, connect
from webhook.cluster.deleted_store import DeletedStore
from webhook.cluster.events import EventClient
from webhook.cluster.live import LiveCluster
from webhook.cluster.object_watch import ObjectWatch
from webhook.cluster.registration import REGISTRATIONS, secrets_in
from webhook.cluster.reports import REPORT_APIS, ReportClient
from webhook.common.errors import InputError, Location
from webhook.common.text import counted
from webhook.kube.daemonset import DaemonSet
from webhook.report.policyreport import OUR_LABELS
from webhook.server.admission.recorder import DecisionRecorder
from webhook.server.admission.reviewer import Reviewer
from webhook.server.background.audit_metrics import AuditCollector
from webhook.server.background.auditor import Auditor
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
from webhook.server.http.heap import return_free_memory
from webhook.server.http.master import SharedBytes
from webhook.server.http.runner import Site
from webhook.server.metrics import Metrics
from webhook.server.settings import Settings
from webhook.server.sources import ClusterSource, FixedCluster
from webhook.tls.development import ensure_certificates
from webhook.tls.folder import CERTIFICATE
from webhook.tls.reloading import ServingContext

log = logging.getLogger(__name__)

RELOAD_SECONDS = 1
AUDIT_SECONDS = EVENT_SECONDS = RESTORE_SECONDS = 0.5
# In a fresh install the pod can start before its role is bound.
FIRST_CERTIFICATE_ATTEMPTS = 20


def assemble(settings: Settings, last_good_policy: SharedBytes) -> Site:
    policy = PolicyFiles(*settings.policy, last_good=last_good_policy)
    needs_api = settings.registration or not settings.snapshots
    api = connect(settings.kubeconfig, settings.context) if needs_api else None
    source = _cluster_source(settings, api)
    policy.name_cluster(settings.cluster_name or source.cluster.name)
    registration = None
    if api and settings.registration:
        registration = ObjectWatch(api, REGISTRATIONS, settings.registration).start()
    keeper = _certificate_keeper(settings, api, registration)
    if keeper is None:
        ensure_certificates(settings.cert_dir)
    tls = ServingContext(settings.cert_dir, settings.client_ca)
    DaemonSet.model_rebuild()  # or the first review would pay for it

    policy_reload = PeriodicTask("reload the policy", policy.reload)
    tls_reload = PeriodicTask("reload the certificate", lambda: _reload(tls))
    tls_reload.run_once()  # so that a certificate that is not valid yet shows at once
    metrics = Metrics(source, registration)
    metrics.gauge(
        "daemonguard_policy_load_success",
        "0 while the policy's files are bad, and the last good policy is in use.",
        lambda: not policy_reload.last_error,
    )
    metrics.info(
        "daemonguard_policy",
        "The policy in use. `daemonguard audit -o json` gives the digest of your files.",
        lambda: {"digest": policy.policy.digest},
    )
    metrics.gauge(
        "daemonguard_certificate_load_success",
        "0 while the certificate's files are bad, expired or not valid yet.",
        lambda: not tls_reload.last_error,
    )
    metrics.gauge(
        "daemonguard_certificate_expiry_timestamp_seconds",
        "When the certificate in use expires.",
        lambda: tls.not_after.timestamp(),
    )
    auditor = Auditor(policy, source, policy.policy.cluster_name)
    denials = _start_events(api, auditor) if api and settings.events else None
    recorder = DecisionRecorder(metrics, denials)
    access = NodeAccess(api) if api and not settings.snapshots else None
    deleted = None
    if api and settings.deleted_config_map:
        deleted = DeletedStore(api, *settings.deleted_config_map.split("/", 1))
        step = RestoreKeeper(policy, source, deleted).step
        repeat(RESTORE_SECONDS, PeriodicTask("remember deleted DaemonSets", step))
    reviewer = Reviewer(
        policy, source, recorder, access=access, deleted=deleted, name_nodes=settings.name_nodes
    )
    callers = _callers(settings, registration)
    app = webhook_app(reviewer, recorder, source.ready, metrics, callers)

    log.info("daemonguard %s has %s", __version__, counted(len(policy.policy.rules), "rule"))
    if settings.audit:
        metrics.registry.register(AuditCollector(auditor))
        repeat(AUDIT_SECONDS, PeriodicTask("audit the DaemonSets", auditor.step))
        if api and settings.policy_reports:
            _start_policy_reports(api, auditor, metrics)
    source.start()
    repeat(RELOAD_SECONDS, policy_reload)
    if keeper:
        # On one thread, so that a reload never meets a pair that is half written.
        repeat(RELOAD_SECONDS, keeper, tls_reload)
    else:
        repeat(RELOAD_SECONDS, tls_reload)
    Thread(target=_freeze_heap_when_ready, args=[source.ready], daemon=True).start()
    return Site(app, lambda: tls.context, metrics_app(metrics, recorder), policy.force_reload)


def _cluster_source(settings: Settings, api: Api | None) -> ClusterSource:
    if api and not settings.snapshots:
        return LiveCluster(api, settings.max_staleness)

    from webhook.inputs.snapshots.reading import read_snapshots

    state = read_snapshots(settings.snapshots)
    for warning in state.warnings:
        log.warning("%s", warning)
    cluster = state.cluster
    if cluster.fleet is None:
        raise InputError("the snapshot has no nodes", Location(settings.snapshots[0]))
    return FixedCluster(cluster)


def _certificate_keeper(
    settings: Settings, api: Api | None, registration: ObjectWatch | None
) -> PeriodicTask | None:
    """The task that renews our own certificates. Returns once the folder has a pair."""
    if not (api and registration and settings.registration and settings.managed_certificates):
        return None

    from webhook.server.background.certificate_keeper import CertificateKeeper

    secret, service = settings.managed_certificates
    keeper = CertificateKeeper(api, secret, service, settings.registration, settings.cert_dir)
    task = PeriodicTask("keep the certificates", keeper.step)
    for _ in range(FIRST_CERTIFICATE_ATTEMPTS):
        task.run_once()
        if (settings.cert_dir / CERTIFICATE).exists():
            break
        time.sleep(0.5)
    else:
        raise InputError(f"cannot get a certificate: {task.last_error}")
    namespace, _, name = secret.partition("/")
    watch = ObjectWatch(api, secrets_in(namespace), name).start()
    return PeriodicTask("keep the certificates", lambda: keeper.step_if_needed(watch, registration))


def _callers(settings: Settings, registration: ObjectWatch | None) -> Callers:
    paths = None
    if registration and settings.managed_certificates:
        paths = RegisteredPaths(registration)
        repeat(RELOAD_SECONDS, PeriodicTask("follow the registration's path", paths.refresh))
    return Callers(paths, demand_certificate=settings.client_ca is not None)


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


def _start_policy_reports(api: Api, auditor: Auditor, metrics: Metrics) -> None:
    def started(client: ReportClient) -> ReportKeeper:
        keeper = ReportKeeper(client)
        task = PeriodicTask(
            f"keep the {client}", lambda: keeper.record_audit(auditor.latest, time.monotonic())
        )
        repeat(EVENT_SECONDS, task)
        return keeper

    keepers = [started(ReportClient(api, names, OUR_LABELS)) for names in REPORT_APIS]
    metrics.gauge(
        "daemonguard_policy_reports_success",
        "0 while neither CRD is installed, or a report cannot be written.",
        lambda: {keeper.success for keeper in keepers} - {None} == {True},
    )


def _reload(tls: ServingContext) -> None:
    if tls.reload():
        log.info("reloaded the certificate, which expires on %s", f"{tls.not_after:%Y-%m-%d}")


def _freeze_heap_when_ready(ready: Event) -> None:
    ready.wait()
    return_free_memory()  # that of the first lists' pages
    # What exists now mostly stays. Frozen, it no longer lengthens the collector's pauses.
    gc.freeze()
    log.info("ready")
