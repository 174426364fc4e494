"""A DaemonSet that is created as a dry run, and whose annotation the webhook echoes in a warning.

Only the echo proves a call: under failurePolicy Ignore a failed one looks like an admission.
"""

import secrets
from dataclasses import dataclass

from webhook.cluster.api import Api, ApiError
from webhook.cluster.installation import dry_run
from webhook.kube.daemonset import PROBE_ANNOTATION
from webhook.kube.raw import Json


@dataclass(frozen=True, kw_only=True)
class Echo:
    answered: bool
    refusal: ApiError | None
    digest: str  # of the policy in use
    faults: list[str]  # what the replica lacks
    notes: list[str]  # the rules of its policy that guard nothing


def send_probe(api: Api, namespace: str) -> Echo:
    token = secrets.token_hex(8)
    warnings: list[str] = []
    refusal = None
    try:
        dry_run(api, namespace, _probe(token), warnings.append)
    except ApiError as error:
        refusal = error

    def told(prefix: str) -> list[str]:
        texts = (warning.partition(f"probe {token} {prefix} ")[2] for warning in warnings)
        return [text.removesuffix('"') for text in texts if text]

    return Echo(
        answered=bool(told("answered")),
        refusal=refusal,
        digest="".join(told("digest:")),
        faults=told("fault:"),
        notes=told("note:"),
    )


def _probe(token: str) -> Json:
    """Meets the restricted Pod Security level, so that other admission policies pass it."""
    name = f"daemonguard-probe-{token}"
    labels = {"app.kubernetes.io/name": name}
    resources = {"cpu": "1m", "memory": "16Mi"}
    container = {
        "name": "pause",
        "image": "registry.k8s.io/pause:3.10",
        "resources": {"requests": resources, "limits": resources},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "readOnlyRootFilesystem": True,
            "runAsNonRoot": True,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }
    return {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": name, "labels": labels, "annotations": {PROBE_ANNOTATION: token}},
        "spec": {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
        },
    }
