"""Connections to the API server. Certificates are kept in memory, so no clean-up can lose them."""

import os
import ssl
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from webhook.cluster.kubeconfig import ClusterConfig
from webhook.common.errors import InputError

if TYPE_CHECKING:
    from urllib3 import PoolManager

Configuration = Any  # kubernetes.client.Configuration, which is imported only when it is needed

POOL_SIZE = 32  # a watch for each kind, and some to spare


def configuration_for(cluster: ClusterConfig, authorization: str) -> Configuration:
    """The client's own loader is not used: it copies keys to the temp folder, and renews tokens."""
    from kubernetes import client

    configuration = client.Configuration(host=cluster.server.rstrip("/"))
    configuration.api_key["BearerToken"] = authorization
    configuration.verify_ssl = not cluster.insecure_skip_tls_verify
    configuration.tls_server_name = cluster.tls_server_name
    if cluster.proxy_url:
        configuration.proxy, configuration.no_proxy = cluster.proxy_url, ""
    else:
        # Like kubectl, reach a local cluster directly whatever $HTTPS_PROXY says.
        configuration.no_proxy = f"{configuration.no_proxy or ''},localhost,127.0.0.0/8,::1"
    return configuration


def new_pool(
    configuration: Configuration, authority: bytes | None, client_pair: bytes = b""
) -> "PoolManager":
    """Without an `authority`, the system's are trusted. `client_pair` is a PEM chain and key."""
    from kubernetes.client.rest import RESTClientObject

    context = _tls_context(authority, verify=configuration.verify_ssl)
    if client_pair:
        _load_client_pair(context, client_pair)
    if configuration.proxy:
        # kubectl lets a SOCKS proxy resolve the server's name, which urllib3 calls socks5h.
        configuration.proxy = configuration.proxy.replace("socks5://", "socks5h://")
    configuration.connection_pool_maxsize = POOL_SIZE
    configuration.ssl_ca_cert = None  # or urllib3 would open the file for each connection
    if str(configuration.proxy).startswith("https") and configuration.host.startswith("https"):
        configuration.proxy_ssl_context = context
    try:
        pool: PoolManager = RESTClientObject(configuration).pool_manager
    except ValueError:  # Its message would quote the URL, and with it a password.
        raise InputError("the proxy is not an http, https or socks5 URL") from None
    pool.connection_pool_kw["ssl_context"] = context
    return pool


def _tls_context(authority: bytes | None, *, verify: bool) -> ssl.SSLContext:
    from urllib3.util import create_urllib3_context

    context = create_urllib3_context(cert_reqs=ssl.CERT_REQUIRED if verify else ssl.CERT_NONE)
    # Verify as kubectl does. Python 3.13's strict mode demands key identifiers, which older EKS
    # and GKE clusters lack. And the authority in a kubeconfig need not be a root.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if authority is None:
        context.load_default_certs()
        return context
    try:
        context.load_verify_locations(cadata=authority.decode("ascii", errors="ignore"))
    except (ssl.SSLError, ValueError):
        raise InputError("the certificate authority is not a PEM certificate") from None
    return context


def _load_client_pair(context: ssl.SSLContext, pem: bytes) -> None:
    """The ssl module reads a key only from a path. On Linux, that can name memory."""

    def load(path: Path) -> None:
        path.write_bytes(pem)
        context.load_cert_chain(path, password="")  # None would prompt on the terminal

    try:
        if hasattr(os, "memfd_create"):
            with os.fdopen(os.memfd_create("client-certificate")) as memory:
                load(Path(f"/proc/self/fd/{memory.fileno()}"))
        else:
            with tempfile.TemporaryDirectory() as folder:
                load(Path(folder, "client.pem"))
    except ssl.SSLError:
        cause = "the client certificate and key are not a matching, unencrypted PEM pair"
        raise InputError(cause) from None
    except OSError as error:
        raise InputError(f"cannot load the client certificate: {error.strerror}") from None
