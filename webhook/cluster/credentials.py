"""Who we are to the API server. Credentials are found in kubectl's order, and renewed."""

import math
import os
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import quote

from webhook.cluster.exec_plugin import run_plugin
from webhook.cluster.kubeconfig import Context, User, find_kubeconfigs, read_context
from webhook.cluster.transport import Configuration, new_pool
from webhook.common.errors import InputError, Location
from webhook.kube.raw import Json

if TYPE_CHECKING:
    from urllib3 import PoolManager

# A plugin that fails, or whose tokens are refused, is run no more often than this.
RENEWAL_INTERVAL_SECONDS = 5


class Session(NamedTuple):
    """One reading of the credentials, and the connections that use it."""

    configuration: Configuration
    pool: "PoolManager"
    impersonation: Sequence[tuple[str, str]] = ()
    expires_at: float = math.inf

    def headers(self) -> list[tuple[str, str]]:
        try:
            # The client renews the tokens of a service account and of an `auth-provider` here.
            token = (self.configuration.get_api_key_with_prefix("BearerToken") or "").strip()
        except Exception as error:  # The client lets out whatever an identity provider provokes.
            raise InputError(f"cannot renew the token: {error}") from error
        if not (token.isascii() and token.isprintable()):
            raise InputError("the token has a line break or another character that no token has")
        return [("Authorization", token), *self.impersonation] if token else [*self.impersonation]


class Credentials:
    """Keeps a session until it expires or is rejected. Threads may share it."""

    def __init__(self, load: Callable[[], Session]) -> None:
        self._load = load
        self._session = load()
        self._rejected: Session | None = None
        self._failure = ""
        self._next_renewal = -math.inf
        self._lock = Lock()

    @property
    def host(self) -> str:
        return str(self._session.configuration.host)

    def session(self) -> Session:
        """Raises InputError for as long as a needed renewal fails."""
        with self._lock:
            due = self._session is self._rejected or time.time() >= self._session.expires_at
            if due and time.monotonic() >= self._next_renewal:
                try:
                    self._session, self._failure = self._load(), ""
                except InputError as error:
                    self._failure = str(error)
                self._next_renewal = time.monotonic() + RENEWAL_INTERVAL_SECONDS
            if due and self._failure:
                self._rejected = None  # The refusal may have been a passing one, so try again.
                raise InputError(self._failure)
            return self._session

    def reject(self, session: Session) -> None:
        with self._lock:
            if session is self._session:
                self._rejected = session


def find_credentials(
    kubeconfig: str | None,
    context: str | None,
    as_user: str | None = None,
    as_groups: Sequence[str] = (),
) -> Credentials:
    """As for kubectl, `as_user` and `as_groups` each take the place of the kubeconfig's own."""
    if not "".join([as_user or "", *as_groups]).isprintable():
        raise InputError("--as and --as-group take no control characters")
    given = {"as_user": as_user, "as_groups": as_groups}
    overrides: Json = {field: value for field, value in given.items() if value}
    if files := find_kubeconfigs(kubeconfig):
        # A later `kubectl config use-context` must not move a running server to another cluster.
        name = read_context(files, context).name
        return Credentials(partial(_from_kubeconfig, files, name, overrides))
    if context is not None:
        raise InputError(f"there is no kubeconfig to look up the context {context} in")
    if "KUBERNETES_SERVICE_HOST" in os.environ:
        return Credentials(partial(_from_service_account, User().model_copy(update=overrides)))
    raise InputError("no cluster to read: give --snapshot or --kubeconfig, or set KUBECONFIG")


def _from_service_account(user: User) -> Session:
    from kubernetes import client, config

    configuration = client.Configuration()
    try:
        config.load_incluster_config(configuration)
        pool = new_pool(configuration, Path(configuration.ssl_ca_cert).read_bytes())
    except (config.ConfigException, InputError, OSError) as error:
        raise InputError(f"cannot use the pod's service account: {error}") from error
    return Session(configuration, pool, _impersonation_headers(user))


def _from_kubeconfig(files: list[Path], name: str, overrides: Json) -> Session:
    context = read_context(files, name)
    try:
        return _session_for(context._replace(user=context.user.model_copy(update=overrides)))
    except Exception as error:  # The client lets out whatever a malformed file provokes.
        cause = f"cannot use context {name}: {error}"
        raise InputError(cause, Location(str(context.user_file))) from error


def _session_for(context: Context) -> Session:
    cluster, user = context.cluster, context.user
    impersonation = _impersonation_headers(user)
    authority, pair, expires_at = None, b"", math.inf
    if cluster.server.startswith("https"):
        authority = _inline_or_file(
            cluster.certificate_authority_data, cluster.certificate_authority, context.cluster_file
        )
        parts = (
            _inline_or_file(
                user.client_certificate_data, user.client_certificate, context.user_file
            ),
            _inline_or_file(user.client_key_data, user.client_key, context.user_file),
        )
        pair = b"\n".join(filter(None, parts))
    token = _inline_or_file(user.token.encode(), user.token_file, context.user_file) or b""
    login = user.model_dump(
        include={"username", "password", "auth_provider"}, by_alias=True, exclude_defaults=True
    )
    login["token"] = token.decode().strip()
    # As for kubectl, credentials that are written out take the place of a plugin.
    if user.exec and not (token or pair or user.username):
        credential = run_plugin(user.exec, context, authority)
        login["token"] = credential.token or ""
        if credential.client_certificate_data:
            pair = f"{credential.client_certificate_data}\n{credential.client_key_data}".encode()
        if credential.expiration_timestamp:
            expires_at = credential.expiration_timestamp.timestamp()
    configuration = _configuration(context, {key: value for key, value in login.items() if value})
    if user.auth_provider and not (configuration.api_key or pair):
        raise InputError(f"the auth-provider {user.auth_provider.get('name')} gave no token")
    return Session(
        configuration, new_pool(configuration, authority, pair), impersonation, expires_at
    )


def _inline_or_file(inline: bytes, path: str, kubeconfig: Path) -> bytes | None:
    if inline or not path:
        return inline or None
    file = kubeconfig.parent / path
    try:
        content = file.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None
    if not content.strip():
        raise InputError(f"{file} is empty")
    return content


def _configuration(context: Context, login: Json) -> Configuration:
    """The client is shown no certificate, since it would copy each to the temp folder."""
    from kubernetes import client, config

    kubeconfig = {
        "clusters": [{"name": "only", "cluster": context.cluster.address()}],
        "users": [{"name": "only", "user": login}],
        "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
    }
    configuration = client.Configuration()
    config.load_kube_config_from_dict(kubeconfig, "only", configuration, persist_config=False)
    return configuration


def _impersonation_headers(user: User) -> list[tuple[str, str]]:
    details = [("Uid", user.as_uid)] if user.as_uid else []
    details += [("Group", group) for group in user.as_groups]
    for key, values in user.as_user_extra.items():
        details += [(f"Extra-{quote(key, safe='')}", value) for value in values]
    if not user.as_user:
        if details:
            raise InputError("as-groups, as-uid and as-user-extra need a user in `as`")
        return []
    # http.client writes a header as Latin-1, and the API server reads it as UTF-8.
    return [
        (f"Impersonate-{name}", value.encode().decode("latin-1"))
        for name, value in [("User", user.as_user), *details]
    ]
