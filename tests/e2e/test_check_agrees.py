"""`check` against the webhook, through a real API server, on generated changes.

For a long run:

    pytest tests/e2e/test_check_agrees.py -s --differential-cases 2000
"""

import copy
import json
from collections import Counter
from random import Random

import pytest

from tests.support import generated_selection as generated
from tests.support.api_client import collection_path
from tests.support.command_line import daemonguard
from tests.support.differential import case_count
from tests.support.server import Server

POLICY = """\
version: 1
nodeSets: {first: "generation<3"}
rules:
  - {name: drops, check: dropped-nodes}
  - {name: some, check: coverage, min: 10%}
  - {name: keep-off, check: forbidden-nodes, nodes: first, for: ["*/*-1*"]}
  - {name: keyless, check: blanket-toleration, existing: deny}
  - {name: fields, check: ineffective-placement}
"""
# Just past the limit of 10,000 values.
HUGE = [{"key": "k", "operator": "Exists"}] * 2_000 + [{"key": "k"}] * 2_100
OLD_VERSIONS = 12


@pytest.fixture(scope="module")
def installed(control_plane, pytestconfig):
    """Made before the webhook, so that many are offenders."""
    random = Random(pytestconfig.getoption("--differential-seed"))
    for name in generated.NODE_NAMES:
        control_plane.api.create(generated.node(random, name))
    manifests = [generated.daemon_set(random, f"agent-{at}") for at in range(OLD_VERSIONS * 2)]
    stored = [
        it
        for it in manifests
        if control_plane.api.request("POST", collection_path(it), it).status == 201
    ]
    return stored[:OLD_VERSIONS]


@pytest.fixture(scope="module")
def compare(control_plane, installed, tmp_path_factory):
    folder, kubeconfig = tmp_path_factory.mktemp("both"), f"--kubeconfig={control_plane.kubeconfig}"
    huge = with_pod(installed[0] | {"metadata": {"name": "huge"}}, tolerations=HUGE)
    control_plane.api.create(huge)
    daemonguard("snapshot", kubeconfig, f"--output-file={folder / 'all.json'}")
    control_plane.api.delete(huge)
    daemonguard("snapshot", kubeconfig, f"--output-file={folder / 'small.json'}")
    control_plane.api.create(huge)

    def both(manifest, *, exists):
        """The verdict of each, with its findings. None if the API server refuses the object."""
        seen, name = len(server.decisions()), manifest["metadata"]["name"]
        method, target = ("PUT", manifest) if exists else ("POST", collection_path(manifest))
        response = control_plane.api.request(method, target, manifest, dryRun="All")
        if response.status == 422:
            return None
        decision = server.wait_until(lambda: server.decisions()[seen:])[-1]
        assert (response.status == 403) == (decision["verdict"] == "deny")
        snapshot = f"--snapshot={folder / ('all.json' if name == 'huge' else 'small.json')}"
        arguments = ["check", "-", f"--policy={server.policy}", snapshot, "-ojson"]
        [entry] = json.loads(daemonguard(*arguments, stdin=json.dumps(manifest)).stdout)[
            "daemonSets"
        ]
        assert summary(entry) == summary(decision), json.dumps(manifest)[:3000]
        return summary(entry)

    with Server(folder, POLICY, kubeconfig) as server:
        server.register(control_plane, timeout_seconds=30)
        yield both


def summary(answer):
    found = {(it["rule"], it["action"], it["because"]) for it in answer["findings"]}
    return answer["verdict"], {each for each in found if each[0] != "size-limit"}


def with_pod(manifest, **fields):
    changed = copy.deepcopy(manifest)
    changed["spec"]["template"]["spec"] |= fields
    return changed


def any_change(random, installed):
    old = random.choice(installed)
    other = generated.daemon_set(random, old["metadata"]["name"])
    match random.choice(["create", "create", "same", "image", "one field", "one field", "all"]):
        case "create":
            new = generated.daemon_set(random, f"new-{random.randrange(20)}")
            if random.random() < 0.4:
                new["metadata"]["deletionTimestamp"] = "2020-01-01T00:00:00Z"
            return new, False
        case "same":
            return old, True
        case "image":
            return with_pod(old, containers=[{"name": "main", "image": "other"}]), True
        case "one field":
            key, value = random.choice(list(other["spec"]["template"]["spec"].items()))
            return with_pod(old, **{key: value}), True
    return other, True


def test_both_give_the_same_findings(compare, installed, pytestconfig):
    random, seen = Random(pytestconfig.getoption("--differential-seed")), Counter()
    for _ in range(case_count(pytestconfig, 200)):
        manifest, exists = any_change(random, installed)
        if answer := compare(manifest, exists=exists):
            seen.update([answer[0], *(because for _, _, because in answer[1])])
            seen["terminating and denied"] += (
                "deletionTimestamp" in manifest["metadata"] and answer[0] == "deny"
            )
    print(dict(seen))
    assert all(
        seen[each] for each in ("admit", "warn", "deny", "existing", "terminating and denied")
    )


def test_both_treat_a_template_past_the_size_limit_alike(compare, installed):
    small = installed[0] | {"metadata": {"name": "huge"}}
    huge = with_pod(small, tolerations=HUGE)
    new_image = with_pod(huge, containers=[{"name": "main", "image": "other"}])
    assert compare(huge | {"metadata": {"name": "new"}}, exists=False)[0] == "deny"
    assert compare(new_image, exists=True)[0] == "warn"
    assert compare(with_pod(huge, nodeSelector={"a": "b"}), exists=True)[0] == "deny"
    assert compare(small, exists=True)[0] != "admit"
