"""What `doctor` asks the API server about an installed webhook. Nothing here stores anything."""

import secrets
from typing import NamedTuple
from urllib.parse import quote

from webhook.cluster.api import Api, ApiError
from webhook.kube.daemonset import PROBE_ANNOTATION
from webhook.kube.raw import Json


class Workload(NamedTuple):
    """What the webhook's Deployment runs with."""

    service_account: str
    secret: str | None  # the one that holds its certificate
    keeps_certificates: bool


class Permission(NamedTuple):
    verb: str
    group: str
    resource: str
    name: str = ""
    namespace: str = ""

    def __str__(self) -> str:
        return f"{self.verb} {self.resource}" + (f"/{self.name}" if self.name else "")


class ProbeResult(NamedTuple):
    answered: bool
    refusal: ApiError | None
    # What the replica that answered says is wrong with it.
    faults: list[str]


def send_probe(api: Api, namespace: str) -> ProbeResult:
    """Creates a DaemonSet as a dry run. The webhook echoes its annotation in a warning.

    Only the echo proves a call: under failurePolicy Ignore a failed one looks like an admission.
    """
    token = secrets.token_hex(8)
    warnings: list[str] = []
    refusal = None
    try:
        api.request(
            "POST",
            _path("apis/apps/v1", namespace, "daemonsets"),
            _probe(token),
            query={"dryRun": "All"},
            on_warning=warnings.append,
        )
    except ApiError as error:
        refusal = error
    answered = any(f"probe {token} answered" in each for each in warnings)
    faults = [each.partition(f"probe {token} fault: ")[2].removesuffix('"') for each in warnings]
    return ProbeResult(answered, refusal, list(filter(None, faults)))


def service_ports(api: Api, namespace: str, service: str) -> list[int]:
    found = api.request("GET", _path("api/v1", namespace, "services", service))
    return [each["port"] for each in found["spec"].get("ports") or ()]


def count_ready_endpoints(api: Api, namespace: str, service: str) -> int:
    slices = api.request(
        "GET",
        _path("apis/discovery.k8s.io/v1", namespace, "endpointslices"),
        query={"labelSelector": f"kubernetes.io/service-name={service}"},
    )
    # A dual-stack pod is in two slices. An endpoint with no condition counts as ready.
    return len(
        {
            endpoint.get("targetRef", {}).get("name") or endpoint["addresses"][0]
            for each in slices.get("items") or ()
            for endpoint in each.get("endpoints") or ()
            if endpoint.get("conditions", {}).get("ready", True)
        }
    )


def read_workload(api: Api, namespace: str, name: str) -> Workload:
    deployment = api.request("GET", _path("apis/apps/v1", namespace, "deployments", name))
    pod = deployment["spec"]["template"]["spec"]
    account = pod.get("serviceAccountName", "default")
    for container in pod["containers"]:
        if managed := _option(container, "--cert-secret"):
            return Workload(account, managed.rpartition("/")[2], keeps_certificates=True)
    mounted = {
        mount["name"]
        for container in pod["containers"]
        for mount in container.get("volumeMounts") or ()
        if mount["mountPath"] == _option(container, "--cert-dir")
    }
    volume: Json = next((each for each in pod.get("volumes") or () if each["name"] in mounted), {})
    return Workload(account, volume.get("secret", {}).get("secretName"), keeps_certificates=False)


def is_allowed(api: Api, namespace: str, service_account: str, permission: Permission) -> bool:
    review = {
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SubjectAccessReview",
        "spec": {
            "user": f"system:serviceaccount:{namespace}:{service_account}",
            "groups": [
                "system:authenticated",
                "system:serviceaccounts",
                f"system:serviceaccounts:{namespace}",
            ],
            "resourceAttributes": permission._asdict(),
        },
    }
    answer = api.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)
    return bool(answer["status"]["allowed"])


def _option(container: Json, flag: str) -> str | None:
    arguments: list[str] = container.get("args") or []
    words = [word for argument in arguments for word in argument.split("=", 1)]
    return words[words.index(flag) + 1] if flag in words[:-1] else None


def _path(root: str, namespace: str, *rest: str) -> str:
    return f"/{root}/namespaces/" + "/".join(quote(part, safe="") for part in (namespace, *rest))


def _probe(token: str) -> Json:
    """Tame enough for Pod Security and the usual admission policies to let it by."""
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
