"""`--fix` on published DaemonSets, saved in many ways, changes their placement and nothing else."""

import json
import re

import jsonpatch
import pytest
import yaml

from tests.support.command_line import daemonguard
from tests.support.judging import node, rule
from webhook.inputs.files.documents import parse_objects
from webhook.inputs.manifests.reading import parse_manifests

RULES = [
    rule("required-toleration", taints=["example.com/new:NoSchedule"]),
    rule("required-priority-class", oneOf=["agents"]),
    rule("forbidden-toleration", taints=["CriticalAddonsOnly"]),
    rule("forbidden-nodes", nodes="closed"),
]
PLACEMENT = ("tolerations", "nodeSelector", "affinity", "priorityClassName")


def objects_in(text):
    return [each.value for each in parse_objects(text.encode(), "file")]


def as_list(text):
    return {"apiVersion": "v1", "kind": "List", "items": objects_in(text)}


SAVED_AS = {
    "published": lambda text: text,
    "windows": lambda text: "\ufeff" + re.sub("\r?\n", "\r\n", text),
    "no last line break": lambda text: text.rstrip() + "\n# the end",
    "json": lambda text: json.dumps(as_list(text), indent=4),
    "flow": lambda text: yaml.dump(as_list(text), Dumper=yaml.CSafeDumper, default_flow_style=True),
}


def lines_of_placement(text):
    """The numbers of the lines under a placement key, found by indentation alone."""
    numbers, margin = set(), None
    for number, line in enumerate(text.splitlines()):
        content = line.lstrip()
        depth = len(line) - len(content) + content.startswith(("- ", "]", "}"))
        if content.startswith("#"):
            continue
        if margin is not None and content and depth <= margin:
            margin = None
        if margin is None and content.lstrip('"').startswith(PLACEMENT):
            margin = depth
        if margin is not None:
            numbers.add(number)
    return numbers


def without_placement(text):
    numbers = lines_of_placement(text)
    kept = (line for at, line in enumerate(text.split("\n")) if at not in numbers)
    # A new last entry gives the one before it a comma.
    return [line.removesuffix(",") for line in kept if line.strip()]


@pytest.mark.parametrize("form", SAVED_AS)
def test_only_the_placement_changes(corpus, tmp_path, form):
    folder, policy = tmp_path / "manifests", tmp_path / "policy.json"
    folder.mkdir()
    policy.write_text(
        json.dumps(
            {"version": 1, "nodeSets": {"closed": "example.com/closed=true"}, "rules": RULES}
        )
    )
    closed = tmp_path / "closed.json"
    closed.write_text(json.dumps(node("closed-1", {"example.com/closed": "true"})))
    given = [f"--policy={policy}", f"--snapshot={corpus / 'fleet.yaml'}", f"--snapshot={closed}"]
    before = {}
    for path in sorted((corpus / "daemonsets").iterdir()):
        # Helm's comment would keep the file from being edited.
        text = path.read_bytes().decode().replace("# Source: ", "# From: ")
        before[folder / path.name] = SAVED_AS[form](text)
        (folder / path.name).write_bytes(before[folder / path.name].encode())
    offered = json.loads(daemonguard("check", folder, *given, "-ojson").stdout)["daemonSets"]

    result = daemonguard("check", folder, *given, "--fix")

    assert "was not fixed" not in result.stderr
    assert sum(bool(entry["fix"]) for entry in offered) > 35
    entries = iter(offered)
    for path, text in before.items():
        after = path.read_bytes().decode()
        expected = objects_in(text)
        for manifest in parse_manifests(text.encode(), "file", None).daemon_sets:
            at = expected.index(manifest.document.value)
            expected[at] = jsonpatch.apply_patch(expected[at], next(entries)["fix"] or [])
        assert objects_in(after) == expected, path.name
        assert set(re.findall("\r?\n", after)) == set(re.findall("\r?\n", text)), path.name
        if form != "flow":
            assert without_placement(after) == without_placement(text), path.name
