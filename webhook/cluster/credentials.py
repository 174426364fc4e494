"""Who we are to the API server. Credentials are found in kubectl's order, and renewed."""

import json
import math
import os
import time
from base64 import b64encode, urlsafe_b64decode
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import quote

from webhook.cluster.exec_plugin import run_plugin
from webhook.cluster.kubeconfig import AuthProvider, Context, User, find_kubeconfigs, read_context
from webhook.cluster.transport import Configuration, configuration_for, new_pool
from webhook.common.errors import InputError, Location, NoClusterError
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
            # The client reads a pod's token again here, once a minute.
            token = (self.configuration.get_api_key_with_prefix("BearerToken") or "").strip()
        except Exception as error:  # An OSError, or the client's ConfigException.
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
    raise NoClusterError("no cluster to read: give --snapshot or --kubeconfig, or set KUBECONFIG")


def _from_service_account(user: User) -> Session:
    from kubernetes import client, config

    configuration = client.Configuration()
    try:
        config.load_incluster_config(configuration)
        pool = new_pool(configuration, Path(configuration.ssl_ca_cert).read_bytes())
    except config.ConfigException as error:
        raise NoClusterError(f"this pod has no service account to use: {error}") from error
    except (InputError, OSError) as error:
        raise InputError(f"cannot use the pod's service account: {error}") from error
    return Session(configuration, pool, _impersonation_headers(user))


def _from_kubeconfig(files: list[Path], name: str, overrides: Json) -> Session:
    context = read_context(files, name)
    try:
        return _session_for(context._replace(user=context.user.model_copy(update=overrides)))
    except InputError as error:
        cause = f"cannot use context {name}: {error}"
        raise InputError(cause, Location(str(context.user_file))) from error


def _session_for(context: Context) -> Session:
    cluster, user = context.cluster, context.user
    impersonation = _impersonation_headers(user)
    if not cluster.uses_tls:
        # As kubectl does, send no credentials where anyone on the way could read them.
        configuration = configuration_for(cluster, authorization="")
        return Session(configuration, new_pool(configuration, None), impersonation)
    authority = _inline_or_file(
        cluster.certificate_authority_data, cluster.certificate_authority, context.cluster_file
    )
    parts = (
        _inline_or_file(user.client_certificate_data, user.client_certificate, context.user_file),
        _inline_or_file(user.client_key_data, user.client_key, context.user_file),
    )
    pair = b"\n".join(filter(None, parts))
    authorization, expires_at = "", math.inf
    if token := _written_token(user, context.user_file):
        authorization = f"Bearer {token}"
    elif user.username:
        authorization = f"Basic {b64encode(f'{user.username}:{user.password}'.encode()).decode()}"
    elif user.auth_provider:
        token, expires_at = _provider_token(user.auth_provider)
        authorization = f"Bearer {token}"
    elif user.exec and not pair:
        # As for kubectl, credentials that are written out take the place of a plugin.
        credential = run_plugin(user.exec, context, authority)
        if credential.token:
            authorization = f"Bearer {credential.token}"
        if credential.client_certificate_data:
            pair = f"{credential.client_certificate_data}\n{credential.client_key_data}".encode()
        if credential.expiration_timestamp:
            expires_at = credential.expiration_timestamp.timestamp()
    configuration = configuration_for(cluster, authorization)
    return Session(
        configuration, new_pool(configuration, authority, pair), impersonation, expires_at
    )


def _written_token(user: User, kubeconfig: Path) -> str:
    """As for kubectl, `tokenFile` wins, and `token` serves while that file cannot be read."""
    try:
        content = _inline_or_file(b"", user.token_file, kubeconfig)
    except InputError:
        if not user.token:
            raise
        content = None
    return (content.decode(errors="replace") if content else user.token).strip()


def _provider_token(provider: AuthProvider) -> tuple[str, float]:
    """The token that kubectl stored last, and when it expires.

    We never renew it. A refresh token may work only once, so using one without storing its
    successor would log kubectl out too.
    """
    try:
        if provider.name == "oidc":
            token = provider.config["id-token"]
            claims = json.loads(urlsafe_b64decode(token.split(".")[1] + "=="))
            expires_at = float(claims.get("exp", math.inf))
        elif provider.name == "gcp":
            token, expiry = provider.config["access-token"], provider.config.get("expiry")
            expires_at = datetime.fromisoformat(expiry).timestamp() if expiry else math.inf
        else:
            raise InputError(f"the auth-provider {provider.name} is not supported; use a plugin")
    except (LookupError, ValueError, TypeError, AttributeError):
        token, expires_at = "", 0
    if not token or expires_at <= time.time():
        raise InputError(
            f"the {provider.name} token is missing or has expired; run kubectl once to renew it"
        )
    return token, expires_at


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
