"""What we ask the API server about an installed webhook. Nothing here stores anything."""

from base64 import b64decode
from collections.abc import Callable
from typing import NamedTuple

from webhook.cluster.access import may
from webhook.cluster.api import Api
from webhook.cluster.api_object import namespaced_path
from webhook.kube.raw import Json


class Permission(NamedTuple):
    verb: str
    group: str
    resource: str
    name: str = ""
    namespace: str = ""

    def __str__(self) -> str:
        return f"{self.verb} {self.resource}" + (f"/{self.name}" if self.name else "")


def dry_run(api: Api, namespace: str, daemon_set: Json, on_warning: Callable[[str], None]) -> None:
    path = namespaced_path("apis/apps/v1", namespace, "daemonsets")
    api.request("POST", path, daemon_set, query={"dryRun": "All"}, on_warning=on_warning)


def read_deployment(api: Api, namespace: str, name: str) -> Json:
    return api.request("GET", namespaced_path("apis/apps/v1", namespace, "deployments", name))


def read_config_map(api: Api, namespace: str, name: str) -> dict[str, bytes]:
    """Its files. kubectl stores one that is not UTF-8 under `binaryData`."""
    found = api.request("GET", namespaced_path("api/v1", namespace, "configmaps", name))
    texts = {key: text.encode() for key, text in (found.get("data") or {}).items()}
    return texts | {key: b64decode(data) for key, data in (found.get("binaryData") or {}).items()}


def service_ports(api: Api, namespace: str, service: str) -> list[int]:
    found = api.request("GET", namespaced_path("api/v1", namespace, "services", service))
    return [port["port"] for port in found["spec"].get("ports") or ()]


def count_ready_endpoints(api: Api, namespace: str, service: str) -> int:
    slices = api.request(
        "GET",
        namespaced_path("apis/discovery.k8s.io/v1", namespace, "endpointslices"),
        query={"labelSelector": f"kubernetes.io/service-name={service}"},
    )
    # A dual-stack pod is in two slices. An endpoint with no condition counts as ready.
    return len(
        {
            endpoint.get("targetRef", {}).get("name") or endpoint["addresses"][0]
            for endpoint_slice in slices.get("items") or ()
            for endpoint in endpoint_slice.get("endpoints") or ()
            if endpoint.get("conditions", {}).get("ready", True)
        }
    )


def is_allowed(api: Api, namespace: str, service_account: str, permission: Permission) -> bool:
    accounts = "system:serviceaccounts"
    user = {
        "username": f"system:serviceaccount:{namespace}:{service_account}",
        "groups": ["system:authenticated", accounts, f"{accounts}:{namespace}"],
    }
    return may(api, user, permission._asdict())
