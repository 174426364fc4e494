"""`daemonguard explain`: where a DaemonSet's pods go, and why not elsewhere."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from webhook.cli import options
from webhook.cli.options import Source
from webhook.cli.output import show, tell_error
from webhook.common.errors import InputError, did_you_mean

if TYPE_CHECKING:
    from webhook.kube.daemonset import DaemonSet
    from webhook.placement.cluster import Cluster

_NAME = re.compile(r"[a-z0-9-]{1,63}/[a-z0-9.-]{1,253}")


@click.command("explain")
@click.argument(
    "subjects", metavar="MANIFEST...|NS/NAME", type=options.FILE, nargs=-1, required=True
)
@click.option("--node", metavar="NAME", help="Give every cause for this one node.")
@options.policy_option(
    required=False, help="Take temporary taints and namespace selectors from this policy."
)
@options.namespace_option
@options.output_option("json")
@options.source_options
def command(
    subjects: Sequence[str],
    node: str | None,
    policy_path: str | None,
    namespace: str | None,
    output: str,
    source: Source,
) -> None:
    """Show which nodes a DaemonSet runs on, and why not the others.

    Give manifests (files, folders, or - for standard input), or the namespace/name of a DaemonSet
    in the cluster. With -n, its name alone will do.
    """
    from webhook.inputs.manifests.reading import read_manifests
    from webhook.placement.controller import place
    from webhook.placement.scheduler.predict import forecast
    from webhook.report import explanation
    from webhook.report.results import json_text

    options.refuse_stdin_twice(*subjects, policy_path, *source.snapshots)
    conventions = options.load_settings(policy_path).conventions
    if namespace:
        subjects = [f"{namespace}/{each}" if _is_bare_name(each) else each for each in subjects]
    names = [subject for subject in subjects if _is_name(subject)]
    found = read_manifests([subject for subject in subjects if subject not in names], namespace)
    for error in found.errors:
        tell_error(error)
    if not (found.daemon_sets or names):
        if found.errors:
            raise SystemExit(2)
        raise InputError(f"no DaemonSet found in {', '.join(subjects)}")

    cluster = options.load_state(source, found.companions).cluster
    daemon_sets = [each.daemon_set for each in found.daemon_sets]
    daemon_sets += [_named(name, cluster) for name in names]
    together = {daemon_set.key: daemon_set for daemon_set in daemon_sets}
    cluster = replace(cluster, daemon_sets={**cluster.daemon_sets, **together})
    fleet = options.require_fleet(cluster)
    shown = fleet.everyone if node is None else fleet.named(node)
    if not shown:
        raise InputError(
            f"there is no node called {node}{did_you_mean(str(node), fleet.positions)}"
        )

    placements = [place(each, fleet, cluster, conventions) for each in daemon_sets]
    pairs = [(placement, forecast(placement)) for placement in placements]
    if output == "json":
        show(json_text(explanation.entry(*pair, shown) for pair in pairs))
    elif node is None:
        show("\n\n".join(explanation.fleet_text(*pair) for pair in pairs))
    else:
        show("\n\n".join(explanation.node_text(*pair, node) for pair in pairs))
    raise SystemExit(2 if found.errors else 0)


def _is_name(subject: str) -> bool:
    looks_like_a_file = subject.endswith((".yaml", ".yml", ".json"))
    return bool(_NAME.fullmatch(subject)) and not looks_like_a_file and not Path(subject).exists()


def _is_bare_name(subject: str) -> bool:
    return subject != "-" and _is_name(f"default/{subject}") and not Path(subject).exists()


def _named(name: str, cluster: "Cluster") -> "DaemonSet":
    from webhook.kube.kinds import DAEMON_SET

    known = {str(daemon_set): daemon_set for daemon_set in cluster.daemon_sets.values()}
    if name in known:
        return known[name]
    if DAEMON_SET not in cluster.listed:
        reason = cluster.unreadable.get(DAEMON_SET, "the snapshot has none")
        raise InputError(f"{name} is not a file, and no DaemonSets were read: {reason}")
    raise InputError(f"{name} is neither a file nor a DaemonSet{did_you_mean(name, known)}")
