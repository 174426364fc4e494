"""`check` of 50 DaemonSets against 20 clusters of 500 nodes, beside reading those snapshots."""

import copy
import resource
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
    """In processor time. Every DaemonSet is installed in every cluster."""
    installed = list(islice(daemonsets.admitted(), 50))
    for each in installed:
        # So that all 50 fit on the smallest node.
        requests = {"cpu": "20m", "memory": "64Mi"}
        each["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"] = requests
    dumps = [
        contenders.dump(chain(fleets.nodes(500, whole=True, seed=number), installed))
        for number in range(20)
    ]
    snapshots = [dump.with_name("snapshot.json") for dump in dumps]
    for dump, snapshot in zip(dumps, snapshots, strict=True):
        _run([_DAEMONGUARD, "snapshot", f"--snapshot={dump}", f"--output-file={snapshot}"], 0)
    return {
        "5 denied, our snapshots": _compared(installed, 5, snapshots),
        "5 denied, kubectl's JSON": _compared(installed, 5, dumps),
        "all denied, our snapshots": _compared(installed, 50, snapshots),
    }


def _compared(installed: list[Raw], denied: int, files: list[Path]) -> dict[str, float]:
    """Each gets a new image, and those to be denied also lose a toleration."""
    changed = copy.deepcopy(installed)
    for number, each in enumerate(changed):
        pod = each["spec"]["template"]["spec"]
        pod["containers"][0]["image"] += ".1"
        if number < denied:
            del pod["tolerations"][1 + number % 5]
    manifests = files[0].with_name("manifests.yaml")
    manifests.write_text(yaml.safe_dump_all(changed))
    read = [sys.executable, "-c", _READ, *map(str, files)]
    check = [_DAEMONGUARD, "check", str(manifests), f"--policy={HERE.parent / 'policies'}"]
    check += (f"--cluster=cluster-{number}={file}" for number, file in enumerate(files))
    if _run(check, 1).count("\nfix") != denied:
        raise RuntimeError(f"expected {denied} denials, each with a fix")
    actions = {"read": lambda: _run(read, 0), "check": lambda: _run(check, 1)}
    return medians_in_turns(actions, 7, _seconds_of_children)


def _seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _run(command: list[str], status: int) -> str:
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    if result.returncode != status:
        raise RuntimeError(f"exit status {result.returncode}: {result.stderr!r}")
    return result.stdout
