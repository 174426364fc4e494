"""Whole commands, from launch to exit."""

import copy
import json
import subprocess
import sys
import time
from itertools import chain
from pathlib import Path

import yaml

from benchmarks import daemonsets, fleets
from benchmarks.contenders import HERE, Contenders
from benchmarks.fleets import Raw
from benchmarks.timing import medians_in_turns

_DAEMONGUARD = str(Path(sys.executable).with_name("daemonguard"))


def command_line(contenders: Contenders, against: Path | None) -> Raw:
    return {
        "check": _check(contenders),
        "explain": _explain(contenders),
        "audit": _audit(contenders, against),
        "audit of pools": audit_of_pools(contenders),
    }


def _check(contenders: Contenders) -> dict[str, float]:
    fleet = contenders.scratch() / "fleet.yaml"
    fleet.write_text(yaml.safe_dump_all(fleets.nodes(25, whole=False)))
    manifest = HERE.parent / "examples/daemonsets/node-exporter-gaps.yaml"
    check = [
        _DAEMONGUARD,
        "check",
        manifest,
        "--policy",
        HERE.parent / "policies",
        "--snapshot",
        fleet,
    ]
    imports = [sys.executable, "-c", "import pydantic, yaml, click; pydantic.BaseModel"]

    def run(command: list[object], status: int) -> None:
        result = subprocess.run(list(map(str, command)), capture_output=True, timeout=60)
        if result.returncode != status:
            raise RuntimeError(f"exit status {result.returncode}: {result.stderr!r}")

    return medians_in_turns(
        {"imports": lambda: run(imports, 0), "check": lambda: run(check, 1)}, 40
    )


def _explain(contenders: Contenders) -> Raw:
    """Of a DaemonSet that needs every pod looked at: room, a host port and anti-affinity."""
    nodes = list(fleets.nodes(5000, whole=False))
    snapshot = contenders.scratch() / "snapshot.json"
    dump = contenders.dump(chain(nodes, fleets.pods(nodes, 30)))
    shrink = [_DAEMONGUARD, "snapshot", f"--snapshot={dump}", "--pods", f"--output-file={snapshot}"]
    subprocess.run(shrink, check=True, capture_output=True, timeout=600)

    daemon_set = next(daemonsets.admitted())
    apart = {"topologyKey": "kubernetes.io/hostname", "namespaceSelector": {}}
    apart["labelSelector"] = {"matchLabels": {"app": "app-7"}}
    pod = daemon_set["spec"]["template"]["spec"]
    del pod["priorityClassName"]
    pod["hostNetwork"] = True
    pod["affinity"] = {
        "podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}
    }
    command = [
        _DAEMONGUARD,
        "explain",
        str(contenders.dump([daemon_set])),
        f"--snapshot={snapshot}",
    ]

    output = contenders.scratch() / "explained.json"
    started = time.perf_counter()
    with output.open("w") as stdout:
        process = subprocess.Popen([*command, "-ojson"], stdout=stdout)
        peak = peak_megabytes(process)
    (entry,) = json.loads(output.read_text())["daemonSets"]
    return {
        "seconds": time.perf_counter() - started,
        "megabytes": peak,
        "blocked nodes": len(entry["blocked"]),
        "snapshot megabytes": snapshot.stat().st_size / 1e6,
    }


def _audit(contenders: Contenders, against: Path | None) -> Raw:
    """Five agents, each under a `running` rule, with one pod in a thousand crashing."""
    nodes = list(fleets.nodes(5000, whole=False))
    agents = [copy.deepcopy(next(daemonsets.admitted())) for _ in range(5)]
    rules = []
    for number, agent in enumerate(agents):
        name = f"agent-{number}"
        agent["metadata"] |= {"namespace": "security", "name": name}
        agent["spec"]["template"]["spec"] = {
            "containers": [{"name": "agent", "resources": {"requests": {"cpu": "10m"}}}],
            "tolerations": [{"operator": "Exists"}],
        }
        rules.append({"name": name, "check": "running", "for": [f"security/{name}"]})
    daemon_pods = (pod for agent in agents for pod in fleets.daemon_pods(nodes, agent))
    dump = contenders.dump(chain(nodes, agents, daemon_pods, fleets.pods(nodes, 25)))
    folder = contenders.scratch()
    (folder / "policy.yaml").write_text(json.dumps({"version": 1, "rules": rules}))
    options = [f"--policy={folder / 'policy.yaml'}", f"--snapshot={dump}", "-ojson"]

    def run(checkout: Path) -> Raw:
        started = time.perf_counter()
        with (folder / "audit.json").open("w") as stdout:
            # `python -m` looks in the working directory first.
            command = [sys.executable, "-m", "webhook", "audit", *options]
            peak = peak_megabytes(subprocess.Popen(command, stdout=stdout, cwd=checkout))
        seconds = time.perf_counter() - started
        required = json.loads((folder / "audit.json").read_text())["requiredSets"]
        if [entry["running"]["atMost"] for entry in required] != [4995] * len(agents):
            raise RuntimeError("the audit did not find the pods that are not Ready")
        return {"seconds": seconds, "megabytes": peak}

    if against is None:
        return run(HERE.parent)
    # The versions take turns, and each is given its quickest run.
    ours, theirs = zip(*((run(HERE.parent), run(against)) for _ in range(3)), strict=True)
    quickest = min(ours, key=lambda figures: figures["seconds"])
    return quickest | {"seconds of another version": min(other["seconds"] for other in theirs)}


def audit_of_pools(contenders: Contenders) -> Raw:
    """Each DaemonSet selects another instance type, and so sees every pool in its own way."""
    agents = [copy.deepcopy(next(daemonsets.admitted())) for _ in range(100)]
    for number, agent in enumerate(agents):
        agent["metadata"] |= {"namespace": "security", "name": f"agent-{number}"}
        agent["spec"]["template"]["spec"] = {
            "containers": [{"name": "agent"}],
            "nodeSelector": {"node.kubernetes.io/instance-type": f"m{number}.large"},
        }
    pools = map(fleets.node_pool, range(1000))
    dump = contenders.dump(chain(fleets.nodes(100, whole=False), pools, agents))
    output, started = contenders.scratch() / "audit.txt", time.perf_counter()
    with output.open("w") as stdout:
        command = [_DAEMONGUARD, "audit", f"--snapshot={dump}"]
        peak = peak_megabytes(subprocess.Popen(command, stdout=stdout))
    if "100 DaemonSets" not in output.read_text():
        raise RuntimeError("the audit did not judge every DaemonSet")
    return {"seconds": time.perf_counter() - started, "megabytes": peak}


def peak_megabytes(process: subprocess.Popen[bytes]) -> float:
    """Read from /proc while it runs: `wait4` would report this process's own peak as well."""
    peak, deadline = 0, time.monotonic() + 600
    while process.poll() is None and time.monotonic() < deadline:
        for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
            if line.startswith("VmHWM:"):
                peak = int(line.split()[1])
        time.sleep(0.02)
    process.kill()
    return peak * 1024 / 1e6
