"""A starter policy as commented YAML. It is loaded and tried before anyone sees it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from webhook.analysis.audit.required_sets import RequiredSets
from webhook.analysis.starter.survey import Group, Survey
from webhook.common.errors import InputError
from webhook.common.flow_yaml import flow_yaml
from webhook.common.text import counted, printable, shortened
from webhook.kube import kinds
from webhook.kube.daemonset import DaemonSet
from webhook.kube.objects import SYSTEM_NAMESPACE
from webhook.placement.cluster import Cluster
from webhook.placement.fleet import Fleet
from webhook.policy.change import Change
from webhook.policy.evaluate import evaluate
from webhook.policy.evaluation import Ruling
from webhook.policy.loading import DEFAULT_POLICY, parse_policy
from webhook.policy.policy import Policy

_WHOLE_FLEET = ("all", "linux", "windows")

# The default policy's rules that guess at the names of agents. We know the real ones.
_GUESSES = ("exporter-everywhere", "chart-exporter-everywhere", "agents-reach-control-plane")

_NO_AGENTS = """\
  # No DaemonSet was seen on a whole set of nodes. Name the ones that must be:
  # - name: agents-on-linux
  #   check: coverage
  #   for: [monitoring/node-exporter]
  #   nodes: linux
  #   min: 100%"""


class Starter(NamedTuple):
    text: str
    policy: Policy


def starter_for(cluster: Cluster, fleet: Fleet, now: datetime) -> Starter:
    """A policy under which no DaemonSet of the cluster gets a denial or a warning."""
    # What this user may not read says nothing of the DaemonSets, and must not exempt them.
    survey = Survey(replace(cluster, unreadable={}), fleet)
    agents = _without_gaps(survey.agents(), survey, now)
    rules, exemptions = _from_the_default_policy()
    text = _joined(
        _preface(survey),
        *_node_sets(agents),
        "rules:\n" + "\n\n".join(_coverage_rules(agents) if agents else [_NO_AGENTS]),
        *_running_rules(agents, survey, now),
        *_reservation_rules(survey),
        *rules,
        exemptions,
    )
    policy = _loaded(text)
    if violations := _violations(policy, survey, now):
        text += "\n" + _joined(*_exemptions(violations))
        policy = _loaded(text)
        for first, *_ in _violations(policy, survey, now).values():
            raise InputError(f"found no policy that the cluster passes: {first.finding.headline}")
    return Starter(text, policy)


def _from_the_default_policy() -> tuple[list[str], str]:
    """Its rules and its exemptions as they are written, with their comments."""
    _, _, text = DEFAULT_POLICY.read_text("utf-8").partition("\nrules:\n")
    rules, _, exemptions = text.partition("\nexemptions:")
    blocks = rules.strip("\n").split("\n\n")
    kept = [rule for rule in blocks if not any(f"name: {name}\n" in rule for name in _GUESSES)]
    return kept, f"exemptions:{exemptions}".rstrip()


def _loaded(text: str) -> Policy:
    try:
        return parse_policy(text, "the starter policy")
    except InputError as error:
        raise InputError(f"a name in this cluster cannot go in a policy: {error.cause}") from None


def _violations(policy: Policy, survey: Survey, now: datetime) -> dict[str, list[Ruling]]:
    violations = {}
    for evaluation in evaluate(policy, Change(before=None, after=survey.cluster), now):
        if rulings := [
            found for found in evaluation.rulings if found.action != "none" or found.error
        ]:
            violations[str(evaluation.change.daemon_set)] = rulings
    return violations


def _without_gaps(
    agents: Mapping[Group, Sequence[DaemonSet]], survey: Survey, now: datetime
) -> dict[Group, list[DaemonSet]]:
    """One that covers a set's nodes may still miss a pool of it that has no node today."""
    if not agents:
        return {}
    text = _joined("version: 1", *_node_sets(agents), "rules:", *_coverage_rules(agents))
    short = _violations(_loaded(text), survey, now)
    kept = {
        group: [agent for agent in members if str(agent) not in short]
        for group, members in agents.items()
    }
    return {group: members for group, members in kept.items() if members}


def _preface(survey: Survey) -> str:
    nodes = counted(len(survey.fleet), "node")
    if survey.cluster.knows(kinds.DAEMON_SET):
        seen = f"{nodes} and {counted(len(survey.daemon_sets), 'DaemonSet')}, which all pass it."
    else:
        seen = f"{nodes}. No DaemonSets were read, so some may get warnings."
    return (
        f"# Written by `daemonguard init` from {seen}\n"
        "# It records what is, not what was meant: read each rule before you rely on it.\n"
        "# `daemonguard list-checks NAME` explains a check.\n"
        "version: 1\n\n"
        "# When the nodes cannot be read, say so and admit.\n"
        "whenUnchecked: warn"
    )


def _node_sets(groups: Iterable[Group]) -> Iterator[str]:
    lines = [
        f"  {flow_yaml(name)}: {flow_yaml(selector)}  # {counted(nodes.bit_count(), 'node')}"
        for name, nodes, selector in groups
        if selector
    ]
    if lines:
        yield "\n".join(
            [
                "# In `kubectl -l` syntax. Built in: all, linux, windows, control-plane, workers,"
                " virtual.",
                "nodeSets:",
                *lines,
            ]
        )


def _coverage_rules(agents: Mapping[Group, Sequence[DaemonSet]]) -> Iterator[str]:
    for group, daemon_sets in agents.items():
        nodes = counted(group.nodes.bit_count(), "node")
        for is_system in (False, True):
            if names := [
                str(agent)
                for agent in daemon_sets
                if (agent.namespace == SYSTEM_NAMESPACE) == is_system
            ]:
                yield _entry(
                    [f"These cover the set {group.name} ({nodes}) today, and must go on doing so."],
                    {
                        "name": f"{'system-' if is_system else ''}agents-on-{group.name}",
                        "check": "coverage",
                        "for": names,
                        "nodes": group.name,
                        "min": "100%",
                        **({"action": "warn"} if is_system else {}),
                    },
                )


def _running_rules(
    agents: Mapping[Group, Sequence[DaemonSet]], survey: Survey, now: datetime
) -> Iterator[str]:
    """For the agents that are meant for every node, and are Ready on each."""
    for group, daemon_sets in agents.items():
        if group.name not in _WHOLE_FLEET:
            continue
        fields = {"name": f"running-on-{group.name}", "check": "running", "nodes": group.name}
        entry = _entry([], {**fields, "for": list(map(str, daemon_sets))})
        trial = RequiredSets(_loaded(f"version: 1\nrules:\n{entry}"), survey.cluster, now)
        if ready := [
            required.agent
            for required in trial.concerning(None)
            if required.readiness and required.readiness.outcome == "met"
        ]:
            comment = "These are Ready on each node of the set today. Audits fail if one stops."
            yield _entry([comment], {**fields, "for": ready})


def _reservation_rules(survey: Survey) -> Iterator[str]:
    for name, pattern, nodes, admitted in survey.reservations():
        guests = [str(guest) for guest in admitted if guest.namespace != SYSTEM_NAMESPACE]
        comment = f"This taint reserves {counted(nodes.bit_count(), 'node')}."
        yield _entry(
            [comment + (" The exceptions tolerate it, or select those nodes." if guests else "")],
            {
                "name": f"keep-off-{name}",
                "check": "forbidden-toleration",
                "taints": [str(pattern)],
                "except": [f"{SYSTEM_NAMESPACE}/*", *guests],
                "action": "warn",
            },
        )


def _exemptions(violations: Mapping[str, Sequence[Ruling]]) -> Iterator[str]:
    yield (
        "  # Today's violations. Fix each and delete its entry, or give the real reason.\n"
        "  # `daemonguard audit` says when one is no longer needed."
    )
    for name, rulings in violations.items():
        yield _entry(
            [ruling.finding.headline for ruling in rulings],
            {
                "for": [name],
                "rules": list(dict.fromkeys(ruling.rule.name for ruling in rulings)),
                "reason": "predates this policy",
            },
        )


def _entry(comments: Iterable[str], fields: Mapping[str, str | list[str]]) -> str:
    """An item of a top-level list. Whatever the cluster calls things stays text."""
    lines = []
    for key, value in fields.items():
        line = f"{key}: {flow_yaml(value)}"
        if isinstance(value, list) and len(line) > 92:
            lines += [f"{key}:", *(f"  - {flow_yaml(item)}" for item in value)]
        else:
            lines.append(line)
    first, *rest = lines
    remarks = [f"  # {printable(shortened(comment, 200))}" for comment in comments]
    return "\n".join([*remarks, f"  - {first}", *(f"    {line}" for line in rest)])


def _joined(*blocks: str) -> str:
    return "\n\n".join(blocks) + "\n"
