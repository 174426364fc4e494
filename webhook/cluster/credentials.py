"""Finds the cluster and the credentials for it, in the order that kubectl does."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from webhook.common.errors import InputError, Location, did_you_mean

Configuration = Any  # kubernetes.client.Configuration, which is imported only when it is needed


def find_credentials(kubeconfig: str | None, context: str | None) -> Callable[[], Configuration]:
    """A function that reads the credentials afresh, always for the same cluster."""
    files = _kubeconfig_files(kubeconfig)
    if files:
        return partial(_from_kubeconfig, files, _context_name(files, context))
    if context is not None:
        raise InputError(f"there is no kubeconfig to look up the context {context} in")
    if "KUBERNETES_SERVICE_HOST" in os.environ:
        return _from_service_account
    raise InputError("no cluster to read: give --snapshot or --kubeconfig, or set KUBECONFIG")


def _kubeconfig_files(explicit: str | None) -> list[Path]:
    named = [explicit] if explicit else os.environ.get("KUBECONFIG", "").split(os.pathsep)
    paths = [Path(name).expanduser() for name in named if name]
    found = [path for path in paths or [Path("~/.kube/config").expanduser()] if path.exists()]
    if paths and not found:
        raise InputError("no such kubeconfig", Location(str(paths[0])))
    return found


def _context_name(files: list[Path], wanted: str | None) -> str:
    # The client would take the last file's current context, where kubectl takes the first's.
    known: list[str] = []
    for file in files:
        current, names = _contexts_in(file)
        wanted = wanted or current
        known += names
    if not wanted:
        raise InputError("no current context is set; give --context", Location(str(files[0])))
    if wanted not in known:
        cause = f"no context is called {wanted}{did_you_mean(wanted, known)}"
        raise InputError(cause, Location(str(files[0])))
    return wanted


def _contexts_in(file: Path) -> tuple[str, list[str]]:
    import yaml

    try:
        content = yaml.safe_load(file.read_bytes()) or {}
        names = [str(context["name"]) for context in content.get("contexts") or []]
        return str(content.get("current-context") or ""), names
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}", Location(str(file))) from None
    except yaml.MarkedYAMLError as error:
        # The whole error would quote the line, and with it perhaps a token.
        line = error.problem_mark.line + 1 if error.problem_mark else None
        raise InputError(f"not a kubeconfig: {error.problem}", Location(str(file), line)) from None
    except (yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError, RecursionError):
        raise InputError("not a kubeconfig", Location(str(file))) from None


def _from_kubeconfig(files: list[Path], context: str) -> Configuration:
    from urllib.request import getproxies

    from kubernetes import client, config

    configuration = client.Configuration()
    try:
        config.load_kube_config(
            os.pathsep.join(map(str, files)), context, configuration, persist_config=False
        )
    except Exception as error:  # The client lets out whatever a malformed file provokes.
        raise InputError(
            f"cannot use context {context}: {error}", Location(str(files[0]))
        ) from error
    if configuration.proxy in getproxies().values():
        # Like kubectl, reach a local cluster directly whatever $HTTPS_PROXY says.
        configuration.no_proxy = f"{configuration.no_proxy or ''},localhost,127.0.0.0/8,::1"
    return configuration


def _from_service_account() -> Configuration:
    from kubernetes import client, config

    configuration = client.Configuration()
    try:
        config.load_incluster_config(configuration)
    except (config.ConfigException, OSError) as error:
        raise InputError(f"cannot use the pod's service account: {error}") from error
    return configuration
