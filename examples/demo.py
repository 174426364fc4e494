"""Starts the real webhook on the example fleet, and sends it the reviews that an API server would.

Run it with `make demo`. It needs no cluster and leaves nothing behind.
"""

import json
import os
import ssl
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPSConnection
from pathlib import Path
from typing import Any, NamedTuple

import click
import yaml

ROOT = Path(__file__).resolve().parent.parent
SERVE = ["serve", "--policy", "policies/default.yaml", "--snapshot", "examples/fleet.yaml"]


class Scene(NamedTuple):
    story: str
    manifest: str
    replaces: str | None = None


SCENES = (
    Scene("A cache for the nodes with SSDs.", "ssd-cache.yaml"),
    Scene("A log collector that tolerates every taint.", "log-collector-blanket.yaml"),
    Scene("A node exporter that forgets two pools.", "node-exporter-gaps.yaml"),
    Scene("An update of the cache, with a typo.", "ssd-cache-typo.yaml", "ssd-cache.yaml"),
)


@contextmanager
def running_webhook() -> Iterator[HTTPSConnection]:
    # In a pod, the server would refuse to make development certificates.
    environment = {k: v for k, v in os.environ.items() if k != "KUBERNETES_SERVICE_HOST"}
    with (
        tempfile.TemporaryDirectory() as certs,
        subprocess.Popen(
            [sys.executable, "-m", "webhook", *SERVE, "--listen=127.0.0.1:0", "--cert-dir", certs],
            cwd=ROOT,
            env=environment,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        ) as server,
    ):
        try:
            address = listening_address(server)
            trust = ssl.create_default_context(cafile=Path(certs, "ca.crt"))
            with closing(HTTPSConnection(address, context=trust, timeout=30)) as connection:
                yield connection
        finally:
            server.terminate()


def listening_address(server: subprocess.Popen[str]) -> str:
    log = []
    for line in server.stderr or ():
        if "listening on" in line:
            return json.loads(line)["message"].rpartition("/")[2]
        log.append(line)
    sys.exit(f"the webhook did not start:\n{''.join(log)}")


def manifest(name: str) -> Any:
    return yaml.safe_load((ROOT / "examples" / "daemonsets" / name).read_bytes())


def review(webhook: HTTPSConnection, scene: Scene) -> Any:
    new = manifest(scene.manifest)
    request = {
        "uid": str(uuid.uuid4()),
        "kind": {"group": "apps", "version": "v1", "kind": "DaemonSet"},
        "operation": "UPDATE" if scene.replaces else "CREATE",
        "namespace": new["metadata"]["namespace"],
        "name": new["metadata"]["name"],
        "userInfo": {"username": "demo"},
        "object": new,
        "oldObject": scene.replaces and manifest(scene.replaces),
    }
    body = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
    webhook.request("POST", "/validate", json.dumps(body), {"Content-Type": "application/json"})
    return json.load(webhook.getresponse())["response"]


def show(scene: Scene, response: Any) -> None:
    click.secho(f"\n{scene.story}", bold=True)
    click.secho(f"POST /validate with examples/daemonsets/{scene.manifest}", dim=True)
    warnings = response.get("warnings", [])
    if not response["allowed"]:
        click.secho("  DENIED", fg="red", bold=True)
        for line in response["status"]["message"].splitlines():
            click.echo(f"  {line}")
    elif warnings:
        click.secho("  ADMITTED WITH WARNINGS", fg="yellow", bold=True)
    else:
        click.secho("  ADMITTED", fg="green", bold=True)
    for warning in warnings:
        click.echo(f"  {click.style('Warning:', fg='yellow')} {warning}")


@click.command(help=__doc__)
@click.pass_context
def main(context: click.Context) -> None:
    if os.environ.get("NO_COLOR"):
        context.color = False
    click.secho(f"$ daemonguard {' '.join(SERVE)}", bold=True)
    with running_webhook() as webhook:
        click.echo(f"The webhook listens on https://{webhook.host}:{webhook.port}.")
        for scene in SCENES:
            show(scene, review(webhook, scene))
    click.echo("\nThe webhook has stopped. To see where a DaemonSet runs, node by node:")
    click.echo(
        "  .venv/bin/daemonguard explain examples/daemonsets/node-exporter-gaps.yaml"
        " --snapshot examples/fleet.yaml"
    )


if __name__ == "__main__":
    main()
