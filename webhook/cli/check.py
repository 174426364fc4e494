"""`daemonguard check`: the webhook's verdict on manifests, before anything is applied."""

import sys
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import click

from webhook.analysis.check import check_report
from webhook.analysis.clusters import readable
from webhook.analysis.proposal import may_affect_installed
from webhook.cli import options
from webhook.cli.clusters import (
    Source,
    cluster_options,
    context_namespace,
    load_state_if_any,
    load_states,
)
from webhook.cli.output import present, tell, tell_notes
from webhook.cli.policy_choice import choose_policy, optional_policy_option
from webhook.common.errors import InputError
from webhook.inputs.manifests.reading import ManifestSet, as_change_from, read_manifests
from webhook.policy.change import Requester
from webhook.report.formats import printer
from webhook.results.needs import Needs
from webhook.results.report import Report

if TYPE_CHECKING:
    from webhook.editing.fixing import Judge


@click.command("check")
@click.argument("manifests", metavar="MANIFEST...", type=options.FILE, nargs=-1, required=True)
@optional_policy_option
@options.rule_option
@click.option(
    "--old",
    "old_paths",
    type=options.FILE,
    metavar="PATH",
    multiple=True,
    help="A file or folder of the versions being replaced. Default: the cluster's, or else none.",
)
@click.option(
    "--prune", is_flag=True, help="What is in --old and not among the manifests is being deleted."
)
@click.option(
    "--exclude", metavar="GLOB", multiple=True, help="Files and folders to leave out. Repeatable."
)
@click.option(
    "--source",
    "source_paths",
    type=options.FILE,
    metavar="PATH",
    multiple=True,
    help="Put findings and fixes in this source of the manifests, such as values. Repeatable.",
)
@click.option("--requester", metavar="USER", help="Who applies it, for exemptions.")
@click.option(
    "--requester-group", "groups", metavar="GROUP", multiple=True, help="Their group. Repeatable."
)
@options.namespace_option
@options.output_option("check")
@click.option("--allow-empty", is_flag=True, help="Finding no DaemonSet is not an error.")
@click.option(
    "--force",
    is_flag=True,
    help="A DaemonSet whose spec.selector changes is deleted and created again.",
)
@click.option(
    "--fix", is_flag=True, help="Write the verified fixes into the files, and judge those."
)
@click.option("--diff", is_flag=True, help="Print the fixes as a diff, and the report to stderr.")
@cluster_options
def command(
    manifests: Sequence[str],
    policy_paths: Sequence[str],
    rules: Sequence[str],
    requester: str | None,
    groups: Sequence[str],
    old_paths: Sequence[str],
    prune: bool,
    exclude: Sequence[str],
    source_paths: Sequence[str],
    namespace: str | None,
    output: str,
    allow_empty: bool,
    fix: bool,
    diff: bool,
    force: bool,
    sources: Sequence[Source],
) -> None:
    """Judge DaemonSet manifests against a policy.

    A MANIFEST is a file, a folder, or - for standard input. Exits with 1 if anything is denied;
    else with 2 for bad input, a rule that had no nodes to read, or no DaemonSet.
    """
    if diff and (fix or output != "text"):
        raise click.UsageError("--diff prints only a diff, and takes neither --fix nor -o")
    if prune and not old_paths:
        raise click.UsageError("--prune needs --old")
    needs, render = printer(output, "check")
    policy, sources = choose_policy(policy_paths, rules, sources)
    namespace = namespace or context_namespace(*sources)
    snapshots = [file for source in sources for file in source.snapshots]
    found = read_manifests(manifests, namespace, [*old_paths, *snapshots], exclude, source_paths)
    old = read_manifests(old_paths, namespace, exclude=exclude) if old_paths else None
    if old and old.errors:
        raise old.errors[0]
    found = as_change_from(old, found)
    report = Report([], found.errors)
    has_subjects = bool(found.daemon_sets)
    affects_installed = may_affect_installed(found)
    if has_subjects or affects_installed or (prune and old and old.daemon_sets):
        states = load_states(sources, load_state_if_any)
        if affects_installed:
            has_subjects |= any(state.cluster.daemon_sets for state in readable(states))
        user = Requester(requester or "", [*groups, "system:authenticated"], is_real=False)
        now, applier = datetime.now(UTC), user if requester or groups else None

        def judge(manifests: ManifestSet, needs: Needs) -> Report:
            return check_report(
                policy, states, manifests, old, now, needs, applier, force=force, prune=prune
            )

        judged = _fix_files(found, namespace, judge, write=fix) if fix or diff else found
        report = judge(judged, needs)
        if source_paths:
            from webhook.editing.source_edits import with_source_fixes

            report = with_source_fixes(report, judged.daemon_sets, explain=not (fix or diff))
    # With --prune too: a renderer that fails prints nothing, and a pipe hides its status.
    if not (has_subjects or allow_empty or found.errors):
        cause = f"no DaemonSet found in {', '.join(manifests)}; pass --allow-empty to accept that"
        report = report._replace(errors=[*report.errors, InputError(cause)])

    report = report._replace(notes=[*found.warnings, *report.notes])
    present(report, render, err=diff)


def _fix_files(
    manifests: ManifestSet, namespace: str | None, judge: "Judge", *, write: bool
) -> ManifestSet:
    """Writes the fixes, or else prints their diff. Gives the manifests as they then are."""
    from webhook.editing.fixing import Fixing

    fixing = Fixing(manifests, namespace, judge, to_write=write)
    refusals = list(fixing.refusals())
    if write:
        for note in fixing.write():
            tell(f"{note.location}: fixed: {note.message}")
    else:
        sys.stdout.buffer.writelines(file.diff() for file in fixing.plan.files.values())
        sys.stdout.flush()
    tell_notes(refusals)
    return fixing.manifests
