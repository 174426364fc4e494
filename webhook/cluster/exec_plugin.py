"""Runs a kubeconfig's credential plugin.

The `kubernetes` client has a runner too, but it only logs a failure and goes on as nobody.
"""

import json
import logging
import os
import shutil
import subprocess
from base64 import b64encode

from pydantic import AwareDatetime, BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

from webhook.cluster.kubeconfig import ClusterConfig, Context, ExecConfig
from webhook.common.errors import InputError
from webhook.kube.raw import Json, field_at, first_fault

log = logging.getLogger(__name__)

# Applies only where nobody is at a terminal to see that the plugin waits.
TIMEOUT_SECONDS = 300
MAX_MESSAGE_BYTES = 2000


class ExecCredential(BaseModel):
    """The `status` of a plugin's answer."""

    model_config = ConfigDict(alias_generator=to_camel)

    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: AwareDatetime | None = None


def run_plugin(plugin: ExecConfig, context: Context, authority: bytes | None) -> ExecCredential:
    try:
        return _credential_in(_output_of(plugin, context, authority), plugin.api_version)
    except InputError as error:
        raise InputError(f"the credential plugin {plugin.command} {error}") from None


def _output_of(plugin: ExecConfig, context: Context, authority: bytes | None) -> bytes:
    interactive = plugin.interactive_mode != "Never" and os.isatty(0)
    if plugin.interactive_mode == "Always" and not interactive:
        raise InputError("needs a terminal, since its interactiveMode is Always")
    spec: Json = {"interactive": interactive}
    if plugin.provide_cluster_info:
        spec["cluster"] = _cluster_info(context.cluster, authority)
    request = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
    env = {variable.name: variable.value for variable in plugin.env}
    command = plugin.command
    if os.sep in command:
        command = str(context.user_file.absolute().parent / command)
    # A plugin prompts on stderr, so a terminal must show that at once.
    on_terminal = os.isatty(2)
    try:
        result = subprocess.run(
            [shutil.which(command) or command, *plugin.args],
            env=os.environ | env | {"KUBERNETES_EXEC_INFO": json.dumps(request, default=str)},
            stdin=None if interactive else subprocess.DEVNULL,  # ours may hold manifests
            stdout=subprocess.PIPE,
            stderr=None if on_terminal else subprocess.PIPE,
            timeout=None if on_terminal else TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired as error:
        cause = f"gave no answer in {TIMEOUT_SECONDS}s"
        raise InputError(_with_message(cause, error.stderr)) from None
    except FileNotFoundError:
        raise InputError(_with_message("is not installed", plugin.install_hint.encode())) from None
    except (OSError, ValueError) as error:
        raise InputError(f"cannot be run: {getattr(error, 'strerror', error)}") from None
    if result.returncode:
        raise InputError(_with_message(f"failed with status {result.returncode}", result.stderr))
    if result.stderr:
        log.warning("%s", _with_message(plugin.command, result.stderr))
    return result.stdout


def _with_message(cause: str, stderr: bytes | None) -> str:
    message = " ".join((stderr or b"")[-MAX_MESSAGE_BYTES:].decode(errors="replace").split())
    return f"{cause}: {message}" if message else cause


def _cluster_info(cluster: ClusterConfig, authority: bytes | None) -> Json:
    info = cluster.address()
    if authority:
        info["certificate-authority-data"] = b64encode(authority).decode()
    for extension in cluster.extensions:
        if extension.get("name") == "client.authentication.k8s.io/exec":
            info["config"] = extension.get("extension")
    return info


def _credential_in(output: bytes, api_version: str) -> ExecCredential:
    """No error quotes the output, which may hold a token."""
    try:
        answer = json.loads(output)
        credential = ExecCredential.model_validate(field_at(answer, "status") or {})
    except ValidationError as error:
        raise InputError(f"printed a bad status: {first_fault(error)}") from None
    except (ValueError, RecursionError):
        raise InputError("printed no JSON") from None
    if field_at(answer, "apiVersion") != api_version:
        raise InputError(f"printed no ExecCredential of {api_version}, as the kubeconfig asks")
    if not (
        credential.token or (credential.client_certificate_data and credential.client_key_data)
    ):
        raise InputError("printed neither a token nor a certificate with its key")
    return credential
