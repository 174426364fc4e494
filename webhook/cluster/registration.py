"""The two objects that carry the webhook's trust: its Secret and its registration."""

from base64 import b64decode, b64encode
from collections.abc import Mapping
from typing import NamedTuple

from webhook.cluster.api import Api
from webhook.cluster.api_object import ApiObject, if_found, namespaced_path
from webhook.cluster.secret_path import is_fresh, new_secret_path
from webhook.kube.raw import Json

REGISTRATIONS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
PUBLIC_PATH = "/validate"


class Registration(NamedTuple):
    """A ValidatingWebhookConfiguration."""

    name: str
    version: str
    webhooks: list[Json]

    def carries(self, bundle: bytes) -> bool:
        return all(ca_bundle_of(webhook) == bundle for webhook in self.webhooks)

    @property
    def paths(self) -> set[str]:
        return set(map(path_of, self.webhooks))

    def needs_new_path(self, now: float) -> bool:
        """An entry that names /validate was written so on purpose, and keeps it."""
        return not all(is_fresh(path, now) for path in self.paths - {PUBLIC_PATH})


def ca_bundle_of(webhook: Json) -> bytes:
    return b64decode(webhook["clientConfig"].get("caBundle", ""))


def path_of(webhook: Json) -> str:
    """Where we are called. A `url` is always its owner's, and must lead to /validate."""
    service = webhook["clientConfig"].get("service")
    return (service.get("path") or "/") if service else PUBLIC_PATH


def secret_named(api: Api, namespace: str, name: str) -> ApiObject:
    return ApiObject(api, namespaced_path("api/v1", namespace, "secrets"), name)


def files_in(secret: Json) -> dict[str, bytes]:
    return {key: b64decode(value) for key, value in (secret.get("data") or {}).items()}


def secret_patch(files: Mapping[str, bytes]) -> Json:
    return {"data": {key: b64encode(content).decode() for key, content in files.items()}}


def read_registration(api: Api, name: str) -> Registration | None:
    return registration_from(if_found(ApiObject(api, REGISTRATIONS, name).read))


def registration_from(found: Json | None) -> Registration | None:
    if found is None:
        return None
    metadata = found["metadata"]
    return Registration(metadata["name"], metadata["resourceVersion"], found.get("webhooks") or [])


def client_config_patch(registration: Registration, bundle: bytes, now: float) -> Json:
    """Sets the caBundle of every entry and, if one is due, a new secret path.

    It is one write, so that the API server never trusts us before it has a secret path to call.
    """
    new_path = new_secret_path(now) if registration.needs_new_path(now) else None

    def entry(webhook: Json) -> Json:
        config: Json = {"caBundle": b64encode(bundle).decode()}
        if new_path and path_of(webhook) != PUBLIC_PATH:
            config["service"] = {"path": new_path}
        return {"name": webhook["name"], "clientConfig": config}

    return {"webhooks": [entry(webhook) for webhook in registration.webhooks]}
