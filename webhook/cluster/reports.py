"""The two APIs for policy reports. One body fits both."""

from collections.abc import Mapping
from http import HTTPStatus

from webhook.cluster.api import Api, ignoring, key_of
from webhook.cluster.api_object import namespaced_path
from webhook.common.rate_limit import RateLimiter
from webhook.kube.kinds import Key, Kind
from webhook.kube.raw import Json

REPORT_APIS = (
    ("PolicyReport", "wgpolicyk8s.io/v1alpha2", "policyreports"),
    ("Report", "openreports.io/v1alpha1", "reports"),
)
_PER_SECOND, _BURST = 10, 50


def is_our_key(key: str) -> bool:
    return key.startswith("daemonguard/")


class ReportClient:
    """The reports with our labels, in one API. For one thread. Its methods raise ApiError."""

    def __init__(self, api: Api, names: tuple[str, str, str], labels: Mapping[str, str]) -> None:
        selector = ",".join(f"{key}={value}" for key, value in labels.items())
        self._kind = Kind(*names, dict, label_selector=selector)
        self._api = api
        self._limiter = RateLimiter(_PER_SECOND, _BURST)

    def __str__(self) -> str:
        return f"{self._kind.plural}.{self._kind.api_version.partition('/')[0]}"

    def stored(self) -> dict[Key, Json]:
        return {key_of(report): report for report in self._api.list(self._kind)}

    def create(self, report: Json) -> Json | None:
        """If its name is taken, returns the report that has it."""
        namespace, name = key_of(report)
        with ignoring(HTTPStatus.CONFLICT):
            self._write("POST", self._path(namespace), self._typed(report))
            return None
        return self._api.request("GET", self._path(namespace, name))

    def replace(self, stored: Json, report: Json) -> None:
        """Refused as a conflict if it has changed since it was read. Others' metadata stays."""
        theirs, ours = stored["metadata"], report["metadata"]
        metadata = {**theirs, "ownerReferences": [], **ours}
        for section in ("labels", "annotations"):
            kept = {k: v for k, v in theirs.get(section, {}).items() if not is_our_key(k)}
            metadata[section] = kept | ours[section]
        body = self._typed(report) | {"metadata": metadata}
        self._write("PUT", self._path(*key_of(report)), body)

    def delete(self, stored: Json) -> None:
        conditions = {"resourceVersion": stored["metadata"]["resourceVersion"]}
        self._write("DELETE", self._path(*key_of(stored)), {"preconditions": conditions})

    def _typed(self, report: Json) -> Json:
        return report | {"apiVersion": self._kind.api_version, "kind": self._kind.name}

    def _write(self, method: str, path: str, body: Json) -> None:
        self._limiter.wait()
        self._api.request(method, path, body)

    def _path(self, namespace: str, *name: str) -> str:
        root = f"apis/{self._kind.api_version}"
        return namespaced_path(root, namespace, self._kind.plural, *name)
