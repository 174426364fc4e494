"""`daemonguard explain`: where a DaemonSet's pods go, and why not elsewhere."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from webhook.analysis.daemon_set_names import names_a_pod
from webhook.analysis.explain import explain
from webhook.cli import options
from webhook.cli.clusters import Source, context_namespace, load_state, source_options
from webhook.cli.output import present, tell_notes
from webhook.cli.policy_choice import given_policy, placing_policy
from webhook.common.errors import InputError
from webhook.inputs.cloud_pools.clusters import PoolOwners
from webhook.inputs.companions import companions_in, with_companions
from webhook.inputs.manifests.reading import read_manifests
from webhook.report.formats import printer
from webhook.results.report import Report

_NAME = re.compile(
    r"(?:(?:[a-z0-9-]{1,63}|(?:ds|daemonsets?)(?:\.v1)?\.apps)/)?[a-z0-9][a-z0-9.-]{0,252}"
)


@click.command("explain")
@click.argument("subjects", metavar="[MANIFEST...|NAME]", type=options.FILE, nargs=-1)
@click.option(
    "--node", metavar="NAME", help="Give every cause for this node, and what it would take."
)
@options.policy_option(
    "Take temporary taints, namespace selectors and mutations from this. Default: the cluster's."
)
@options.namespace_option
@options.all_namespaces_option
@options.output_option("explain")
@options.cluster_name_option
@source_options
def command(
    subjects: Sequence[str],
    node: str | None,
    policy_paths: Sequence[str],
    namespace: str | None,
    all_namespaces: bool,
    output: str,
    source: Source,
) -> None:
    """Show which nodes get a pod, and why not the others.

    Give manifests, or name what is in the cluster: NS/NAME, pod/NAME, or a DaemonSet as kubectl
    takes it. --node alone shows every DaemonSet on that node.
    """
    if not (subjects or node):
        raise click.UsageError("give a manifest, the name of a DaemonSet, or --node")
    given = given_policy(policy_paths)
    names = [subject for subject in subjects if _is_name(subject)]
    files = [subject for subject in subjects if subject not in names]
    found = read_manifests(files, namespace or context_namespace(source))
    owners = PoolOwners(found.companions, [source.cluster_name])
    found.errors.extend(filter(None, [owners.error()]))
    companions = companions_in(
        owners.of_cluster(source.cluster_name, found.companions), found.errors
    )
    tell_notes([*found.warnings, *owners.notes()])
    if subjects and not (found.daemon_sets or names):
        if found.errors:
            present(Report(errors=found.errors), lambda _report: "")
        raise InputError(f"no DaemonSet found in {', '.join(subjects)}")

    if any(map(names_a_pod, names)):
        source = replace(source, pods=True)
    cluster = load_state(source, events=bool(names or not subjects)).cluster
    cluster = with_companions(cluster, companions)
    policy = placing_policy(given, source, cluster.name)
    _, render = printer(output, "explain")
    explanations = explain(
        cluster, policy, found, names, node, None if all_namespaces else namespace
    )
    present(Report(errors=found.errors), partial(render, explanations))


def _is_name(subject: str) -> bool:
    looks_like_a_file = subject.endswith((".yaml", ".yml", ".json"))
    return bool(_NAME.fullmatch(subject)) and not looks_like_a_file and not Path(subject).exists()
