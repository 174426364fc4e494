"""Finds kubeconfig files and reads one context from them, as kubectl does."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

from pydantic import Base64Bytes, BaseModel, ConfigDict, Field, ValidationError, model_validator

from webhook.common.errors import InputError, Location, NoClusterError, did_you_mean
from webhook.inputs.files.documents import read_objects
from webhook.kube.raw import Json, first_fault

_HeaderValue = Annotated[str, Field(pattern=r"^[^\r\n]*$")]


class _Section(BaseModel):
    model_config = ConfigDict(
        alias_generator=lambda name: name.replace("_", "-"), coerce_numbers_to_str=True
    )

    @model_validator(mode="before")
    @classmethod
    def _without_unset_fields(cls, raw: Any) -> Any:
        """kubectl writes `env: null`, and reads an empty string as a missing one."""
        if not isinstance(raw, dict):
            return raw
        return {key: value for key, value in raw.items() if value not in (None, "")}


class EnvVar(_Section):
    name: str
    value: str = ""


class ExecConfig(_Section):
    api_version: str = Field(alias="apiVersion")
    command: str
    args: list[str] = []
    env: list[EnvVar] = []
    install_hint: str = Field("", alias="installHint")
    provide_cluster_info: bool = Field(False, alias="provideClusterInfo")
    interactive_mode: Literal["Never", "IfAvailable", "Always"] = Field(
        "IfAvailable", alias="interactiveMode"
    )


class AuthProvider(_Section):
    name: str
    config: Json = {}


class User(_Section):
    token: str = ""
    token_file: str = Field("", alias="tokenFile")
    username: str = ""
    password: str = ""
    auth_provider: AuthProvider | None = None
    exec: ExecConfig | None = None
    client_certificate: str = ""
    client_certificate_data: Base64Bytes = b""
    client_key: str = ""
    client_key_data: Base64Bytes = b""
    as_user: _HeaderValue = Field("", alias="as")
    as_uid: _HeaderValue = ""
    as_groups: list[_HeaderValue] = []
    as_user_extra: dict[str, list[_HeaderValue]] = {}


class ClusterConfig(_Section):
    server: str
    certificate_authority: str = ""
    certificate_authority_data: Base64Bytes = b""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    extensions: list[Json] = []

    @property
    def uses_tls(self) -> bool:
        return self.server.lower().startswith("https:")

    def address(self) -> Json:
        """The fields that say how to reach the server, as a kubeconfig spells them."""
        fields = {"server", "insecure_skip_tls_verify", "tls_server_name", "proxy_url"}
        return self.model_dump(include=fields, by_alias=True, exclude_defaults=True)


class Context(NamedTuple):
    """Paths in the cluster and the user are relative to the file that defines each."""

    name: str
    cluster: ClusterConfig
    cluster_file: Path
    user: User
    user_file: Path
    namespace: str | None = None


_Model = TypeVar("_Model", bound=_Section)


class _Entry(NamedTuple):
    fields: Json
    file: Path

    def parse(self, model: type[_Model]) -> _Model:
        try:
            return model.model_validate(self.fields)
        except ValidationError as error:
            raise InputError(first_fault(error), Location(str(self.file))) from None


def find_kubeconfigs(explicit: str | None) -> list[Path]:
    named = [explicit] if explicit else os.environ.get("KUBECONFIG", "").split(os.pathsep)
    paths = [Path(name).expanduser() for name in named if name]
    found = [path for path in paths or [Path("~/.kube/config").expanduser()] if path.exists()]
    if paths and not found:
        raise NoClusterError("no such kubeconfig", Location(str(paths[0])))
    return found


def read_context(files: list[Path], name: str | None) -> Context:
    """The first file that sets the current context, or that defines a name, wins."""
    entries: dict[tuple[str, str], _Entry] = {}
    for file in files:
        current, defined = _read(file)
        name, entries = name or current, defined | entries
    if not name:
        raise NoClusterError("no current context is set; give --context", Location(str(files[0])))

    def entry(section: str, wanted: object) -> _Entry:
        if found := entries.get((section, str(wanted))):
            return found
        hint = did_you_mean(str(wanted), (known for kind, known in entries if kind == section))
        raise InputError(f"no {section} is called {wanted}{hint}", Location(str(files[0])))

    context = entry("context", name)
    cluster = entry("cluster", context.fields.get("cluster"))
    config = cluster.parse(ClusterConfig)
    # Credentials need TLS. Without it, as behind `kubectl proxy`, the user need not exist.
    if context.fields.get("user") and config.uses_tls:
        user = entry("user", context.fields["user"])
    else:
        user = entries.get(("user", str(context.fields.get("user"))), _Entry({}, context.file))
    namespace = str(context.fields.get("namespace") or "") or None
    return Context(name, config, cluster.file, user.parse(User), user.file, namespace)


def _read(file: Path) -> tuple[str, dict[tuple[str, str], _Entry]]:
    document = next(read_objects(str(file)), None)
    content = document.value if document else {}
    try:
        entries = {
            (section, str(named["name"])): _Entry(dict(named.get(section) or {}), file)
            for section in ("context", "cluster", "user")
            for named in content.get(f"{section}s") or []
        }
        return str(content.get("current-context") or ""), entries
    except (AttributeError, KeyError, TypeError, ValueError):
        raise InputError("not a kubeconfig", Location(str(file))) from None
