"""The two objects that carry the webhook's trust: its Secret and its registration."""

from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import NamedTuple, TypeVar
from urllib.parse import quote

from webhook.cluster.api import Api, ApiError
from webhook.cluster.secret_path import is_fresh, new_secret_path
from webhook.kube.raw import Json

REGISTRATIONS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
PUBLIC_PATH = "/validate"

T = TypeVar("T")


class Secret(NamedTuple):
    version: str
    files: dict[str, bytes]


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


def if_found(read: Callable[[], T]) -> T | None:
    try:
        return read()
    except ApiError as error:
        if error.status == HTTPStatus.NOT_FOUND:
            return None
        raise


def ca_bundle_of(webhook: Json) -> bytes:
    return b64decode(webhook["clientConfig"].get("caBundle", ""))


def path_of(webhook: Json) -> str:
    """Where we are called. A `url` is always its owner's, and must lead to /validate."""
    service = webhook["clientConfig"].get("service")
    return (service.get("path") or "/") if service else PUBLIC_PATH


def read_secret(api: Api, namespace: str, name: str) -> Secret:
    return secret_from(api.request("GET", _secret_path(namespace, name)))


def secret_from(secret: Json) -> Secret:
    files = {key: b64decode(value) for key, value in (secret.get("data") or {}).items()}
    return Secret(secret["metadata"]["resourceVersion"], files)


def write_secret(
    api: Api, namespace: str, name: str, files: Mapping[str, bytes], version: str
) -> None:
    data = {key: b64encode(content).decode() for key, content in files.items()}
    _patch_if_unchanged(api, _secret_path(namespace, name), version, {"data": data})


def read_registration(api: Api, name: str) -> Registration | None:
    return registration_from(if_found(lambda: api.request("GET", _registration_path(name))))


def registration_from(found: Json | None) -> Registration | None:
    if found is None:
        return None
    metadata = found["metadata"]
    return Registration(metadata["name"], metadata["resourceVersion"], found.get("webhooks") or [])


def write_client_config(api: Api, registration: Registration, bundle: bytes, now: float) -> None:
    """Sets the caBundle of every entry and, if one is due, a new secret path.

    It is one write, so that the API server never trusts us before it has a secret path to call.
    """
    new_path = new_secret_path(now) if registration.needs_new_path(now) else None

    def entry(webhook: Json) -> Json:
        config: Json = {"caBundle": b64encode(bundle).decode()}
        if new_path and path_of(webhook) != PUBLIC_PATH:
            config["service"] = {"path": new_path}
        return {"name": webhook["name"], "clientConfig": config}

    patch = {"webhooks": [entry(webhook) for webhook in registration.webhooks]}
    _patch_if_unchanged(api, _registration_path(registration.name), registration.version, patch)


def _patch_if_unchanged(api: Api, path: str, version: str, patch: Json) -> None:
    """Fails with 409 if anyone has written since `version` was read."""
    api.request(
        "PATCH",
        path,
        patch | {"metadata": {"resourceVersion": version}},
        content_type="application/strategic-merge-patch+json",
    )


def secrets_in(namespace: str) -> str:
    return f"/api/v1/namespaces/{quote(namespace, safe='')}/secrets"


def _secret_path(namespace: str, name: str) -> str:
    return f"{secrets_in(namespace)}/{quote(name, safe='')}"


def _registration_path(name: str) -> str:
    return f"{REGISTRATIONS}/{quote(name, safe='')}"
