"""What `daemonguard serve` was asked to do."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class ManagedCertificates(NamedTuple):
    secret: str  # NAMESPACE/NAME
    service: str


@dataclass(frozen=True, kw_only=True)
class Settings:
    policy: tuple[Path, ...]
    cert_dir: Path
    snapshots: tuple[str, ...]
    kubeconfig: str | None
    context: str | None
    max_staleness: float
    client_ca: Path | None
    name_nodes: bool
    audit: bool
    events: bool
    managed_certificates: ManagedCertificates | None
    registration: str | None  # the name of our ValidatingWebhookConfiguration
    cluster_name: str | None = None
    deleted_config_map: str | None = None  # NAMESPACE/NAME
    policy_reports: bool = False
    unverified_callers: bool = False
