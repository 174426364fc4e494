"""`check` of 50 DaemonSets against 20 clusters of 500 nodes, beside reading those snapshots."""

import copy
import subprocess
import sys
from itertools import chain, islice
from pathlib import Path

import yaml

from benchmarks import daemonsets, fleets
from benchmarks.contenders import HERE, Contenders
from benchmarks.fleets import Raw
from benchmarks.timing import medians_in_turns

_DAEMONGUARD = str(Path(sys.executable).with_name("daemonguard"))
# Through `run`, which tunes the interpreter for every command.
_READ = """
import sys
from webhook.__main__ import run

def read(prog_name):
    from webhook.inputs.snapshots.reading import read_snapshots
    return [read_snapshots([path]) for path in sys.argv[1:]]

run(lambda: read)
"""


def clusters(contenders: Contenders) -> Raw:
    """Every DaemonSet is installed and gets a new image. Five of them also lose a toleration."""
    installed = list(islice(daemonsets.admitted(), 50))
    for each in installed:
        # So that all 50 fit on the smallest node.
        requests = {"cpu": "20m", "memory": "64Mi"}
        each["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"] = requests
    changed = copy.deepcopy(installed)
    for number, each in enumerate(changed):
        pod = each["spec"]["template"]["spec"]
        pod["containers"][0]["image"] += ".1"
        if number % 10 == 0:
            del pod["tolerations"][1 + number // 10]
    manifests = contenders.scratch() / "manifests.yaml"
    manifests.write_text(yaml.safe_dump_all(changed))

    dumps = [
        contenders.dump(chain(fleets.nodes(500, whole=True, seed=number), installed))
        for number in range(20)
    ]
    snapshots = [dump.with_name("snapshot.json") for dump in dumps]
    for dump, snapshot in zip(dumps, snapshots, strict=True):
        _run([_DAEMONGUARD, "snapshot", f"--snapshot={dump}", f"--output-file={snapshot}"], 0)
    return {
        "`daemonguard snapshot`": _compared(manifests, snapshots),
        "`kubectl get -o json`": _compared(manifests, dumps),
    }


def _compared(manifests: Path, files: list[Path]) -> dict[str, float]:
    read = [sys.executable, "-c", _READ, *map(str, files)]
    check = [_DAEMONGUARD, "check", str(manifests), f"--policy={HERE.parent / 'policies'}"]
    check += (f"--cluster=cluster-{number}={file}" for number, file in enumerate(files))
    if _run(check, 1).count("\nfix") != 5:
        raise RuntimeError("expected five denials, each with a fix")
    return medians_in_turns({"read": lambda: _run(read, 0), "check": lambda: _run(check, 1)}, 7)


def _run(command: list[str], status: int) -> str:
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    if result.returncode != status:
        raise RuntimeError(f"exit status {result.returncode}: {result.stderr!r}")
    return result.stdout
