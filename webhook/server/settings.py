"""What `daemonguard serve` was asked to do."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Each field is the option of that name."""

    policy: tuple[Path, ...]
    cert_dir: Path
    snapshots: tuple[str, ...]
    kubeconfig: str | None
    context: str | None
    max_staleness: float
    client_ca: Path | None
    unverified_callers: bool
    hide_node_names: bool
    no_audit: bool
    no_events: bool
    policy_reports: bool
    cluster_name: str | None
    cert_secret: str | None  # NAMESPACE/NAME
    service: str | None
    webhook_configuration: str | None
    deleted_config_map: str | None  # NAMESPACE/NAME
