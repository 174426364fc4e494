"""Puts the server together and starts its threads. This runs in gunicorn's worker."""

import gc
import logging
import time
from collections.abc import Callable
from threading import Event, Thread

from webhook import __version__
from webhook.cluster.api import Api, connect
from webhook.cluster.events import EventClient
from webhook.cluster.live import LiveCluster
from webhook.cluster.object_watch import ObjectWatch
from webhook.cluster.registration import REGISTRATIONS, secrets_in
from webhook.cluster.reports import REPORT_APIS, ReportClient
from webhook.common.errors import InputError, Location
from webhook.common.text import counted
from webhook.kube.daemonset import DaemonSet
from webhook.report.policyreport import OUR_LABELS
from webhook.results.audit import Audit
from webhook.server.admission.recorder import DecisionRecorder
from webhook.server.admission.reviewer import Reviewer
from webhook.server.background import denial_events, shrink_events
from webhook.server.background.audit import Auditor
from webhook.server.background.audit_events import EventRecorder
from webhook.server.background.audit_metrics import AuditCollector
from webhook.server.background.periodic import PeriodicTask, repeat
from webhook.server.background.policy_reports import ReportKeeper
from webhook.server.background.reloading import PolicyFiles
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
AUDIT_SECONDS = EVENT_SECONDS = 0.5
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
    denials = _start_denial_events(api) if api and settings.events else None
    recorder = DecisionRecorder(metrics, denials)
    reviewer = Reviewer(policy, source, recorder, name_nodes=settings.name_nodes)
    callers = _callers(settings, registration)
    app = webhook_app(reviewer, recorder, source.ready, metrics, callers)

    log.info("daemonguard %s has %s", __version__, counted(len(policy.policy.rules), "rule"))
    if settings.audit:
        _start_audit(settings, Auditor(policy, source, policy.policy.cluster_name), metrics, api)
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


def _start_denial_events(api: Api) -> denial_events.DenialRecorder:
    """With a thread and a rate of its own, so that a large audit does not hold them back."""
    client = EventClient(api, denial_events.PER_SECOND, denial_events.BURST)
    recorder = denial_events.DenialRecorder(client)
    task = PeriodicTask("write Events for denials", lambda: recorder.write_due(time.monotonic()))
    repeat(EVENT_SECONDS, task)
    return recorder


def _start_audit(settings: Settings, auditor: Auditor, metrics: Metrics, api: Api | None) -> None:
    metrics.registry.register(AuditCollector(auditor))
    repeat(AUDIT_SECONDS, PeriodicTask("audit the DaemonSets", auditor.step))

    def follow(goal: str, record_audit: Callable[[Audit | None, float], None]) -> None:
        """On a thread of its own, so that a slow API server holds nothing else back."""
        task = PeriodicTask(goal, lambda: record_audit(auditor.latest, time.monotonic()))
        repeat(EVENT_SECONDS, task)

    name_nodes = settings.name_nodes
    if api and settings.events:
        follow("write Events", EventRecorder(api, name_nodes=name_nodes).record_audit)
        client = EventClient(api, shrink_events.PER_SECOND, shrink_events.BURST)
        recorder = shrink_events.ShrinkRecorder(client, name_nodes=name_nodes)
        follow("write Events for lost coverage", recorder.record_audit)
    if api and settings.policy_reports:
        clients = [ReportClient(api, names, OUR_LABELS) for names in REPORT_APIS]
        keepers = [ReportKeeper(each, name_nodes=name_nodes) for each in clients]
        for report_client, keeper in zip(clients, keepers, strict=True):
            follow(f"keep the {report_client}", keeper.record_audit)
        metrics.gauge(
            "daemonguard_policy_reports_success",
            "0 while neither CRD is installed, or a report cannot be written.",
            lambda: {each.success for each in keepers} - {None} == {True},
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
