"""Starts the servers that are compared. All listen on loopback, with one certificate."""

import json
import socket
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple

from benchmarks.fleets import Raw
from benchmarks.timing import Target
from tests.support import programs
from tests.support.processes import Process, free_port, wait_until
from tests.support.server import Server
from webhook.tls.development import ensure_certificates

HERE = Path(__file__).parent
THREE_RULES = HERE / "three-rules.yaml"
STRICT = HERE.parent / "policies/strict"


class Running(NamedTuple):
    target: Target
    pid: int

    def megabytes(self, field: str = "VmRSS") -> float:
        """Resident, or the peak of that with VmHWM. Pages that the processes share count twice."""
        lines = [line.split() for text in self._read("status") for line in text.splitlines()]
        return sum(int(words[1]) for words in lines if words[0] == f"{field}:") * 1024 / 1e6

    def _read(self, name: str) -> list[str]:
        """A file in /proc, of the process and of its children."""
        children = Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split()
        return [Path(f"/proc/{pid}/{name}").read_text() for pid in (self.pid, *children)]


@dataclass
class Contenders:
    folder: Path
    rego: Path

    def __post_init__(self) -> None:
        self.certs = self.folder / "certs"
        ensure_certificates(self.certs)

    def scratch(self) -> Path:
        return Path(mkdtemp(dir=self.folder))

    def dump(self, objects: Iterable[Raw]) -> Path:
        path = self.scratch() / "objects.json"
        path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": list(objects)}))
        return path

    def server(self, policy: Path, *flags: str, checkout: Path = HERE.parent) -> Server:
        # `python -m` looks in the working directory first.
        wrapper = "env", f"--chdir={checkout}"
        return Server(self.scratch(), policy, *flags, cert_dir=self.certs, wrapper=wrapper)

    def running(self, server: Server) -> Running:
        target = Target(server.port, "/validate?timeout=3s", server.ca_file, teaches=True)
        return Running(target, server.process.pid)

    @contextmanager
    def daemonguard(
        self, policy: Path, *flags: str, checkout: Path = HERE.parent
    ) -> Iterator[Running]:
        with self.server(policy, *flags, checkout=checkout) as server:
            yield self.running(server)

    @contextmanager
    def floor(self) -> Iterator[Running]:
        port = free_port()
        command = [sys.executable, "-m", "benchmarks.floor", self.certs, port]
        with self._serving(command, port, "/validate?timeout=3s") as running:
            yield running

    @contextmanager
    def opa(self, nodes: Iterable[Raw], *, tuned: bool = True) -> Iterator[Running]:
        port, data = free_port(), self.scratch() / "data.json"
        data.write_text(json.dumps({"nodes": {node["metadata"]["name"]: node for node in nodes}}))
        command = [
            *(programs.find("opa"), "run", "--server", f"--addr=127.0.0.1:{port}"),
            f"--tls-cert-file={self.certs / 'tls.crt'}",
            f"--tls-private-key-file={self.certs / 'tls.key'}",
            "--log-level=error",
            "--skip-version-check",
            *(["--optimize-store-for-read-speed"] if tuned else []),
            *(self.rego, data),
        ]
        with self._serving(command, port, "/v0/data/admission/review") as running:
            yield running

    @contextmanager
    def _serving(self, command: list[object], port: int, path: str) -> Iterator[Running]:
        process = Process(command, self.scratch() / "log")
        process.start()

        def listens() -> bool:
            process.raise_if_exited()
            with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
                return True
            return False

        try:
            wait_until(listens, "the server to listen", timeout=300)
            yield Running(Target(port, path, self.certs / "ca.crt"), process.pid)
        finally:
            process.kill()
