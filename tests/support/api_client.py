"""A small keep-alive client for a test API server, far quicker than kubectl."""

import json
from urllib.parse import urlencode

import urllib3

CLUSTER_SCOPED = {
    "ClusterRole",
    "ClusterRoleBinding",
    "CustomResourceDefinition",
    "DeviceClass",
    "MutatingWebhookConfiguration",
    "Namespace",
    "Node",
    "PersistentVolume",
    "PriorityClass",
    "ResourceSlice",
    "RuntimeClass",
    "StorageClass",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
    "ValidatingWebhookConfiguration",
}


class ApiError(Exception):
    def __init__(self, status, message):
        super().__init__(f"{status}: {message}")
        self.status = status
        self.message = message


def collection_path(manifest):
    kind, version = manifest["kind"], manifest["apiVersion"]
    root = f"/apis/{version}" if "/" in version else f"/api/{version}"
    if kind not in CLUSTER_SCOPED:
        root += f"/namespaces/{manifest['metadata'].get('namespace', 'default')}"
    if kind.endswith("y"):
        return f"{root}/{kind.lower()[:-1]}ies"
    return f"{root}/{kind.lower()}{'es' if kind.endswith('s') else 's'}"


def object_path(manifest):
    return f"{collection_path(manifest)}/{manifest['metadata']['name']}"


class ApiClient:
    """Safe to share between threads. A `target` is a path, or a manifest that implies one.

    Keyword arguments become the query: `create(pod, dryRun="All")`.
    """

    def __init__(self, port, ca_file, token):
        self._authorization = f"Bearer {token}"
        self._pool = urllib3.HTTPSConnectionPool(
            "127.0.0.1", port, ca_certs=str(ca_file), maxsize=16, timeout=60, retries=False
        )

    def request(self, method, target, body=None, *, content_type="application/json", **query):
        """The raw response, whatever its status."""
        path = target if isinstance(target, str) else object_path(target)
        return self._pool.urlopen(
            method,
            f"{path}?{urlencode(query)}" if query else path,
            body=None if body is None else json.dumps(body).encode(),
            headers={"Authorization": self._authorization, "Content-Type": content_type},
        )

    def get(self, target, **query):
        return _decoded(self.request("GET", target, **query))

    def items(self, path, **query):
        """The objects of a list, each with the kind and version that the server leaves out."""
        page = self.get(path, **query)
        kind = {"apiVersion": page["apiVersion"], "kind": page["kind"].removesuffix("List")}
        return [kind | item for item in page["items"]]

    def served(self, kinds):
        """Those of our kinds that this server has. One before 1.34 lacks DeviceClasses."""
        return [kind for kind in kinds if self.request("GET", kind.path, limit=1).status != 404]

    def create(self, manifest, **query):
        return _decoded(self.request("POST", collection_path(manifest), manifest, **query))

    def replace(self, manifest, **query):
        return _decoded(self.request("PUT", manifest, manifest, **query))

    def patch(self, target, patch, **query):
        """A list is sent as a JSON Patch, a dict as a merge patch."""
        content_type = f"application/{'json' if isinstance(patch, list) else 'merge'}-patch+json"
        return _decoded(self.request("PATCH", target, patch, content_type=content_type, **query))

    def delete(self, target, **query):
        return _decoded(self.request("DELETE", target, **query))

    def close(self):
        self._pool.close()


def _decoded(response):
    if response.status < 300:
        return response.json()
    try:
        message = response.json()["message"]
    except ValueError:
        message = response.data.decode(errors="replace")
    raise ApiError(response.status, message)
