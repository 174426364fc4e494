"""Whether `check` stays linear in its input: a Terraform plan's size, and the files to fix."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import yaml

from benchmarks import daemonsets, fleets
from benchmarks.command_line import peak_megabytes
from benchmarks.contenders import THREE_RULES, Contenders
from benchmarks.fleets import Raw

_ROUNDS = 3


def files(contenders: Contenders) -> Raw:
    """By what was run, and then by case. The first case is the one to compare with."""
    agent = next(daemonsets.admitted())
    nodes = list(fleets.nodes(100, whole=False))
    for node in nodes:
        node["status"]["allocatable"]["pods"] = "1000"
    snapshot = contenders.dump([*nodes, agent])
    plans = {f"{size} MB": partial(_plan, size) for size in (12.5, 50)}
    in_files = {f"{count} files": partial(_manifests, count, 1) for count in (200, 800)}
    in_one = {f"{count} DaemonSets": partial(_manifests, 1, count) for count in (200, 800)}
    return {
        what: {case: _check(contenders, write, snapshot, *options) for case, write in cases.items()}
        for what, cases, options in (
            ("`check` of a Terraform plan", plans, ()),
            ("`check --fix`, a DaemonSet in each file", in_files, ("--fix",)),
            ("`check --fix`, one file", in_one, ("--fix",)),
        )
    }


def _plan(megabytes: float, folder: Path) -> None:
    """As in a real one, nearly all resources are of other types. One pool gets a label."""
    pool = {
        "cluster_name": "prod",
        "node_group_name": "batch",
        "ami_type": "AL2023_ARM_64_STANDARD",
    }

    def change(number: int, kind: str, before: Raw, after: Raw) -> Raw:
        sides = {"actions": ["update"], "before": before, "after": after, "after_unknown": {}}
        return {"address": f"{kind}.r{number}", "mode": "managed", "type": kind, "change": sides}

    rules = {"ingress": [{"port": port, "cidr_blocks": ["10.0.0.0/8"]} for port in range(20)]}
    count = int(megabytes * 1e6 / len(json.dumps(change(0, "aws_security_group", rules, rules))))
    changes = [change(number, "aws_security_group", rules, rules) for number in range(count)]
    changes.append(change(count, "aws_eks_node_group", pool, pool | {"labels": {"team": "a"}}))
    plan = {"format_version": "1.2", "resource_changes": changes}
    (folder / "plan.json").write_text(json.dumps(plan))


def _manifests(file_count: int, per_file: int, folder: Path) -> None:
    denied = _lacking_tolerations()
    for number in range(file_count):
        text = yaml.dump_all(islice(denied, per_file), Dumper=_WithoutAliases)
        (folder / f"{number}.yaml").write_text(text)


def _lacking_tolerations() -> Iterator[Raw]:
    """They have no other fault, and ask for nothing, so that a node has room for hundreds."""
    for daemon_set in daemonsets.denied():
        pod = daemon_set["spec"]["template"]["spec"]
        pod["tolerations"] = [entry for entry in pod["tolerations"] if "key" in entry]
        pod["containers"] = [{"name": "agent", "image": "agent:1"}]
        yield daemon_set


class _WithoutAliases(yaml.CSafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def _check(
    contenders: Contenders, write: Callable[[Path], None], snapshot: Path, *options: str
) -> Raw:
    """The least processor time of a few runs, each of which must end with nothing denied."""
    runs = []
    for _ in range(_ROUNDS):
        write(folder := contenders.scratch())
        command = [sys.executable, "-m", "webhook", "check", str(folder), *options]
        command += [f"--policy={THREE_RULES}", f"--snapshot={snapshot}"]
        before = os.times()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        megabytes = peak_megabytes(process)
        if process.wait() != 0:
            raise RuntimeError(f"exit status {process.returncode}: {' '.join(command)}")
        runs.append((sum(os.times()[2:4]) - sum(before[2:4]), megabytes))  # of children
    seconds, megabytes = min(runs)
    return {"ms": seconds * 1000, "megabytes": megabytes}
