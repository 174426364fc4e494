"""`daemonguard check`: the webhook's verdict on manifests, before anything is applied."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import click

from webhook.cli import options
from webhook.cli.options import Source
from webhook.cli.output import show, tell, tell_broken_rules, tell_error
from webhook.common.errors import InputError

if TYPE_CHECKING:
    from webhook.inputs.files.documents import Document
    from webhook.inputs.manifests.reading import Manifest
    from webhook.inputs.snapshots.state import State
    from webhook.policy.change import Change
    from webhook.report.located import Located


@click.command("check")
@click.argument("manifests", metavar="MANIFEST...", type=options.FILE, nargs=-1, required=True)
@options.policy_option()
@click.option(
    "--old",
    "old_paths",
    type=options.FILE,
    metavar="FILE",
    multiple=True,
    help="The version being replaced. Default: the cluster's, or else none.",
)
@options.namespace_option
@options.output_option("json", "sarif")
@click.option("--allow-empty", is_flag=True, help="Finding no DaemonSet is not an error.")
@options.source_options
def command(
    manifests: Sequence[str],
    policy_path: str,
    old_paths: Sequence[str],
    namespace: str | None,
    output: str,
    allow_empty: bool,
    source: Source,
) -> None:
    """Judge DaemonSet manifests against a policy.

    A MANIFEST is a file, a folder, or - for standard input. Exits with 1 if anything is denied;
    else with 2 for bad input, a rule that had no nodes to read, or no DaemonSet; else with 0.
    """
    from webhook.inputs.manifests.reading import read_manifests
    from webhook.policy.judge import judge
    from webhook.policy.loading import load_policy
    from webhook.report.located import Located

    options.refuse_stdin_twice(*manifests, policy_path, *old_paths, *source.snapshots)
    policy = load_policy(policy_path)
    found = read_manifests(manifests, namespace)
    earlier = read_manifests(old_paths, namespace)
    if earlier.errors:
        raise earlier.errors[0]
    errors = list(found.errors)
    if not (found.daemon_sets or errors or allow_empty):
        where = ", ".join(manifests)
        errors.append(
            InputError(f"no DaemonSet found in {where}; pass --allow-empty to accept that")
        )

    results = []
    if found.daemon_sets:
        state = _state(source, found.companions)
        # DaemonSets that are applied together are each other's neighbours.
        together = {each.daemon_set.key: each.daemon_set for each in found.daemon_sets}
        cluster = replace(state.cluster, daemon_sets={**state.cluster.daemon_sets, **together})
        olds = {each.daemon_set.key: each for each in earlier.daemon_sets}
        now = datetime.now(UTC)
        for manifest in found.daemon_sets:
            change = _change(manifest, olds.get(manifest.daemon_set.key), state)
            if old_paths and change.old is None:
                tell(f"note: {change.daemon_set} is not in --old, so it is judged as new")
            results.append(Located(judge(policy, cluster, change, now), manifest.document.locate))

    if lacking := next((each.verdict for each in results if each.verdict.lacked_nodes), None):
        errors.append(InputError(f"some rules need nodes: {lacking.context.why_no_nodes}"))
    for error in errors:
        tell_error(error)
    if results or output != "text":
        show(_render(results, output, errors))
    denied = any(each.verdict.outcome == "deny" for each in results)
    broken = tell_broken_rules(each.verdict for each in results)
    raise SystemExit(1 if denied else 2 if errors or broken else 0)


def _state(source: Source, companions: Sequence["Document"]) -> "State":
    """With no cluster named and none to be found, the rules that need no nodes still run."""
    from webhook.inputs.snapshots.state import StateBuilder
    from webhook.kube import kinds

    try:
        return options.load_state(source, companions)
    except InputError as error:
        if source.snapshots or source.kubeconfig or source.context:
            raise
        builder = StateBuilder()
        builder.unreadable[kinds.NODE] = f"no --snapshot was given, and no cluster read ({error})"
        return builder.build(companions)


def _change(manifest: "Manifest", old: "Manifest | None", state: "State") -> "Change":
    from webhook.policy.change import Change

    new = manifest.daemon_set
    live = state.cluster.daemon_sets.get(new.key)
    if live and live.confirm_drop and not new.confirm_drop:
        # An apply keeps an annotation that `kubectl annotate` has set.
        new = new.model_copy(update={"confirm_drop": live.confirm_drop})
    if old:
        before, revision = old.daemon_set, old.revision
        if live and not before.status:
            before = before.model_copy(update={"status": live.status})
    elif live:
        before, revision = live, state.revisions[new.key]
    else:
        return Change(new)
    return Change(
        new,
        before,
        spec_changed=manifest.revision.changes_spec_of(revision),
        template_changed=manifest.revision.changes_template_of(revision),
    )


def _render(results: Sequence["Located"], output: str, errors: Sequence[InputError]) -> str:
    if output == "json":
        from webhook.report.results import json_text, verdict_entry

        return json_text(verdict_entry(each.verdict) for each in results)
    if output == "sarif":
        from webhook.report.sarif import sarif_text

        return sarif_text(results, errors)
    from webhook.report.terminal import verdicts_text

    return verdicts_text(results)
