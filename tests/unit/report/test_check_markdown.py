"""`check -o markdown`, read by a Markdown parser."""

from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from tests.support.command_line import daemonguard
from tests.support.judging import containers, exists, manifest, node, nodes, rule, write
from tests.support.pools import node_pool

POOL = "karpenter.sh/nodepool"
FLEET = [*nodes("web", 3, {POOL: "web"}), *nodes("gpu", 2, {POOL: "gpu"}, "gpu:NoSchedule")]
EVERYWHERE = {"tolerations": [exists("gpu")]}
PARSER = MarkdownIt("commonmark").enable("table")


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(Path("fleet.yaml"), *FLEET)
    write(Path("old.yaml"), manifest(**EVERYWHERE))
    with_rules(rule("dropped-nodes"))


def with_rules(*rules, **sections):
    write(Path("policy.yaml"), {"version": 1, "rules": list(rules), **sections})


def report(manifests, *arguments, source=("--snapshot=fleet.yaml",)):
    write(Path("new.yaml"), *manifests)
    flags = "--policy=policy.yaml", "--old=old.yaml", "-omarkdown", *source
    return daemonguard("check", "new.yaml", *flags, *arguments).stdout


def test_it_shows_the_nodes_by_pool_and_then_the_finding_and_its_fix():
    text = report([manifest()])
    assert text.startswith(
        "## daemonguard: 1 DaemonSet denied\n\n"
        "### `team/agent`: denied\n\n"
        "| Pool | Nodes | Pods before | Pods after |\n"
        "|---|---|---|---|\n"
        "| all | 5 | 5 | **3** (-2) |\n"
        "| `gpu` | 2 | 2 | **0** (-2) |\n"
        "| `web` | 3 | 3 | 3 |\n\n"
        "```text\nnew.yaml:"
    )
    assert "```text\nfix: add to spec.template.spec.tolerations:\n  - {key: gpu" in text


def test_a_move_shows_though_the_count_stays():
    write(Path("fleet.yaml"), node("a", {"disk": "hdd"}), node("b", {"disk": "ssd"}))
    write(Path("old.yaml"), manifest(nodeSelector={"disk": "hdd"}))
    assert "| all | 2 | 1 | **1** (+1, -1) |" in report([manifest(nodeSelector={"disk": "ssd"})])


def test_the_unchanged_come_last_and_a_new_one_has_no_before():
    text = report([manifest(**EVERYWHERE), manifest("team/new")])
    new, unchanged = "| all | 5 | - | 3 |", "| 5 of 5 nodes | `gpu` 2, `web` 3 |"
    assert text.index(new) < text.index(unchanged)


def test_a_pool_without_nodes_shows_where_the_change_reaches_it():
    with_rules(rule("dropped-nodes"), pools={"tpu": {"taints": ["tpu:NoSchedule"]}})
    text = report([manifest(tolerations=[exists("gpu"), exists("tpu")])])
    assert "| `tpu` | new ones | never | **always** |" in text
    assert "`web`" not in text
    assert "tpu" not in report([manifest(**EVERYWHERE)])


def test_what_was_not_checked_is_no_pass_and_no_zero():
    text = report([manifest()], "missing.yaml", source=())
    assert text.startswith("## daemonguard: not all was checked (2 errors)")
    assert "missing.yaml: no such file" in text
    assert "| all | unknown | unknown | unknown |" in text


def test_users_text_stays_inside_code():
    odd = "<b>x</b> | [y](z) \\| ``` @all\n# title `\n/close"
    with_rules(rule("dropped-nodes", message=odd), message=odd)
    write(Path("fleet.yaml"), node("web"), node(odd, {POOL: odd}, "gpu:NoSchedule"))
    text = report([manifest()], "<i>@all.yaml")
    assert text.count("<b>") >= 4
    tokens = [it for block in PARSER.parse(text) for it in (block, *(block.children or ()))]
    assert not [it for it in tokens if it.type.startswith(("html", "link"))]
    prose = " ".join(it.content for it in tokens if it.type == "text")
    assert not any(word in prose for word in ("@", "<", "title", "/close"))


def test_a_long_report_fits_a_comment_keeps_the_denial_and_says_what_it_left_out():
    with_rules(rule("dropped-nodes"), rule("coverage", action="warn", message="é" * 900))
    gpus = [node(f"gpu-{at}", {POOL: f"pool-{at}"}, "gpu:NoSchedule") for at in range(5)]
    write(Path("fleet.yaml"), node("web"), *gpus)
    text = report([*(manifest(f"team/new-{at}") for at in range(40)), manifest()])
    assert 30_000 < len(text.encode()) <= 65_536
    assert text.startswith("## daemonguard: 1 DaemonSet denied, 40 admitted with warnings")
    assert "fix: add to spec.template.spec.tolerations" in text.split("### `team/new-0`")[0]
    shown = text.count("### `team/new-")
    assert f" {40 - shown} DaemonSets admitted with warnings (`team/new-{shown}`, " in text
    assert "Notes" in [it.content for it in PARSER.parse(text)]


def test_several_clusters_of_which_one_cannot_be_read():
    write(Path("small.yaml"), *FLEET[:3])
    clusters = "--cluster=small=small.yaml", "--cluster=big=fleet.yaml", "--cluster=lost=no.yaml"
    text = report([manifest()], source=clusters)
    assert "### `team/agent`: denied; not checked in 1 cluster" in text
    assert "| `lost` **not checked** | all | unknown | unknown | unknown |" in text
    assert "| `small` | all | 3 | 3 | 3 |" in text
    assert "| `big` **denied** | all | 5 | 5 | **3** (-2) |\n|  | `gpu` | 2 | 2 | **0**" in text
    assert "error: [big] team/agent" in text
    unchanged = report([manifest(**EVERYWHERE)], source=clusters)
    assert unchanged.startswith("## daemonguard: not all was checked (1 error)")
    assert "as before; not checked in 1 cluster" in unchanged


def test_a_removal_loses_all_its_nodes():
    with_rules(rule("running", **{"for": ["team/agent"]}))
    text = report([manifest("team/other")], "--prune")
    assert "### `team/agent`: removal denied" in text
    assert "| all | 5 | 5 | **0** (-5) |" in text


def test_a_removal_leaves_the_pools_that_it_covered_and_has_no_blocked_pods():
    with_rules(rule("dropped-nodes"), pools={"zero": {}, "ml": {"taints": ["ml:NoSchedule"]}})
    write(Path("fleet.yaml"), *FLEET, node("far", {"eks.amazonaws.com/compute-type": "fargate"}))
    rows = report([], "--prune", "--allow-empty").splitlines()
    assert "| all | 6 | 6 | **0** (-6) |" in rows
    assert [row for row in rows if "new ones" in row] == [
        "| `zero` | new ones | always | **never** |"
    ]


def test_a_changed_pool_is_not_given_as_the_cause_of_a_rule_that_had_no_nodes():
    with_rules(rule("empty-coverage"))
    write(Path("old.yaml"), manifest(), node_pool("batch"))
    text = report([manifest()], "--prune", source=())
    assert "team/agent was not checked" in text
    assert "this change" not in text


def test_many_unchanged_daemon_sets_are_cut_and_the_denial_is_whole():
    same = [manifest(f"team/same-{number}") for number in range(300)]
    write(Path("old.yaml"), manifest(**EVERYWHERE), *same)
    denial, unchanged = report([*same, manifest()]).split("### Admitted, and on the same nodes")
    assert "fix: add to spec.template.spec.tolerations" in denial
    assert "more lines." in unchanged


def test_pools_with_the_same_outcome_share_a_row():
    zero = {f"zero-{number:02}": {"taints": ["gpu:NoSchedule"]} for number in range(85)}
    with_rules(rule("dropped-nodes"), pools=zero)
    gpus = [node(f"g-{n}", {POOL: f"gpu-{n:02}"}, "gpu:NoSchedule") for n in range(85)]
    write(Path("fleet.yaml"), *FLEET[:3], *gpus)
    rows = [line for line in report([manifest()]).splitlines() if line.startswith("| `")]
    assert [row.partition("`, `")[0] + row.partition("-05`")[2] for row in rows] == [
        "| `gpu-00 and 79 more | 85 | 85 | **0** (-85) |",
        "| `web` | 3 | 3 | 3 |",
        "| `zero-00 and 79 more | new ones | always | **never** |",
    ]


def test_a_new_daemon_set_has_a_row_for_the_pools_that_rules_judge():
    with_rules(rule("dropped-nodes"), pools={"tpu": {"taints": ["tpu:NoSchedule"]}})
    assert "| `tpu` | new ones | - | **never** |" in report([manifest("team/new")])


def test_the_table_counts_the_pods_that_are_blocked():
    with_rules(rule("blocked-nodes"))
    too_big = containers(resources={"requests": {"cpu": "5"}})
    text = report([manifest(containers=too_big, **EVERYWHERE)])
    assert "| all | 5 | 5 | 5, **5 blocked** |" in text


def test_what_was_not_judged_comes_first():
    machines = {
        "apiVersion": "cluster.x-k8s.io/v1",
        "kind": "MachineSet",
        "metadata": {"name": "a"},
    }
    not_checked, notes = report([manifest(), machines]).split("### `team/agent`")
    assert ("MachineSet a" in not_checked, "MachineSet a" in notes) == (True, False)


def test_a_harmless_change_of_other_objects_is_called_so():
    write(Path("installed.yaml"), manifest("team/other"))
    text = report([node_pool()], "--snapshot=installed.yaml")
    assert text.startswith("## daemonguard: no rule objects\n")
