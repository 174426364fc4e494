"""Puts the server together and starts its threads. This runs in gunicorn's worker."""

import gc
import logging
import time
from threading import Event, Thread

from webhook import __version__
from webhook.cluster.api import Api, connect
from webhook.cluster.live import LiveCluster
from webhook.common.errors import InputError, Location
from webhook.common.text import counted
from webhook.kube.daemonset import DaemonSet
from webhook.server.admission.reviewer import Reviewer
from webhook.server.background.audit import Auditor
from webhook.server.background.audit_events import EventRecorder
from webhook.server.background.audit_metrics import AuditCollector
from webhook.server.background.periodic import PeriodicTask, repeat
from webhook.server.background.reloading import PolicyFiles
from webhook.server.http.app import metrics_app, webhook_app
from webhook.server.http.runner import Site
from webhook.server.metrics import Metrics
from webhook.server.settings import Settings
from webhook.server.sources import ClusterSource, FixedCluster
from webhook.tls.development import ensure_certificates
from webhook.tls.folder import CERTIFICATE
from webhook.tls.reloading import ServingContext

log = logging.getLogger(__name__)

RELOAD_SECONDS = 1
KEEPER_SECONDS = 3
AUDIT_SECONDS = 0.5
# In a fresh install the pod can start before its role is bound.
FIRST_CERTIFICATE_ATTEMPTS = 20


def assemble(settings: Settings) -> Site:
    policy = PolicyFiles(settings.policy)
    needs_api = settings.managed_certificates or not settings.snapshots
    api = connect(settings.kubeconfig, settings.context) if needs_api else None
    source = _cluster_source(settings, api)
    keeper = _certificate_keeper(settings, api)
    if keeper is None:
        ensure_certificates(settings.cert_dir)
    tls = ServingContext(settings.cert_dir, settings.client_ca)
    DaemonSet.model_rebuild()  # or the first review would pay for it

    policy_reload = PeriodicTask("reload the policy", policy.reload)
    tls_reload = PeriodicTask("reload the certificate", lambda: _reload(tls))
    metrics = Metrics(source)
    metrics.gauge(
        "daemonguard_policy_load_success",
        "0 while the policy's files are bad, and the last good policy is in use.",
        lambda: not policy_reload.last_error,
    )
    metrics.gauge(
        "daemonguard_certificate_load_success",
        "0 while the certificate's files are bad, and the last good pair is in use.",
        lambda: not tls_reload.last_error,
    )
    metrics.gauge(
        "daemonguard_certificate_expiry_timestamp_seconds",
        "When the certificate in use expires.",
        lambda: tls.not_after.timestamp(),
    )
    reviewer = Reviewer(policy, source, metrics, name_nodes=settings.name_nodes)
    app = webhook_app(
        reviewer, source.ready, metrics, demand_client_certificate=settings.client_ca is not None
    )

    log.info("daemonguard %s has %s", __version__, counted(len(policy.policy.rules), "rule"))
    if settings.audit:
        _start_audit(settings, Auditor(policy, source), metrics, api)
    source.start()
    repeat(RELOAD_SECONDS, policy_reload)
    if keeper:
        # On one thread, so that a reload never meets a pair that is half written.
        repeat(KEEPER_SECONDS, keeper, tls_reload)
    else:
        repeat(RELOAD_SECONDS, tls_reload)
    Thread(target=_freeze_heap_when_ready, args=[source.ready], daemon=True).start()
    return Site(app, lambda: tls.context, metrics_app(metrics))


def _cluster_source(settings: Settings, api: Api | None) -> ClusterSource:
    if api and not settings.snapshots:
        return LiveCluster(api, settings.max_staleness)

    from webhook.inputs.snapshots.reading import read_snapshots

    cluster = read_snapshots(settings.snapshots).cluster
    if cluster.fleet is None:
        raise InputError("the snapshot has no nodes", Location(settings.snapshots[0]))
    return FixedCluster(cluster)


def _certificate_keeper(settings: Settings, api: Api | None) -> PeriodicTask | None:
    """The task that renews our own certificates. Returns once the folder has a pair."""
    if not api or not settings.managed_certificates:
        return None

    from webhook.server.background.certificate_keeper import CertificateKeeper

    keeper = CertificateKeeper(api, *settings.managed_certificates, settings.cert_dir)
    task = PeriodicTask("keep the certificates", keeper.step)
    for _ in range(FIRST_CERTIFICATE_ATTEMPTS):
        task.run_once()
        if (settings.cert_dir / CERTIFICATE).exists():
            return task
        time.sleep(0.5)
    raise InputError(f"cannot get a certificate: {task.last_error}")


def _start_audit(settings: Settings, auditor: Auditor, metrics: Metrics, api: Api | None) -> None:
    metrics.registry.register(AuditCollector(auditor))
    repeat(AUDIT_SECONDS, PeriodicTask("audit the DaemonSets", auditor.step))
    if api and settings.events:
        # On another thread, so that a slow API server does not hold the metrics back.
        record_audit = EventRecorder(api, name_nodes=settings.name_nodes).record_audit
        events = PeriodicTask(
            "write Events", lambda: record_audit(auditor.latest, time.monotonic())
        )
        repeat(AUDIT_SECONDS, events)


def _reload(tls: ServingContext) -> None:
    if tls.reload():
        log.info("reloaded the certificate, which expires on %s", f"{tls.not_after:%Y-%m-%d}")


def _freeze_heap_when_ready(ready: Event) -> None:
    ready.wait()
    # What exists now mostly stays. Frozen, it no longer lengthens the collector's pauses.
    gc.freeze()
    log.info("ready")
