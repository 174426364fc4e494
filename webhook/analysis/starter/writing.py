"""A starter policy as commented YAML. It is loaded and tried before anyone sees it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from webhook.analysis.audit.required_sets import RequiredSets
from webhook.analysis.starter.survey import Group, Survey, unused_name
from webhook.common.errors import InputError
from webhook.common.flow_yaml import flow_yaml
from webhook.common.text import counted, printable, shortened
from webhook.kube import kinds
from webhook.kube.daemonset import DaemonSet
from webhook.kube.objects import SYSTEM_NAMESPACE
from webhook.placement.cluster import Cluster
from webhook.placement.fleet import Fleet
from webhook.policy.change import DaemonSetChange
from webhook.policy.evaluation import Ruling
from webhook.policy.judge import judge
from webhook.policy.loading import parse_policy
from webhook.policy.policy import Policy

_WHOLE_FLEET = ("all", "linux", "windows")

_POOLS = """

# Judge the cluster's pools too, even those that have no node today.
discoverPools: true"""

_DROPS = """\
  # A typo in a selector deletes every pod within a second, and the rollout reports success.
  - name: no-surprise-drops
    check: dropped-nodes
    except: [kube-system/*]

  # Rules for kube-system only warn: providers and installers update it, and cannot read a denial.
  - name: system-drops
    check: dropped-nodes
    for: [kube-system/*]
    action: warn"""

_HYGIENE = """\
  # A toleration with no key opens every node, also those that are tainted later.
  - name: no-blanket-tolerations
    check: blanket-toleration
    except: [kube-system/*]
    action: warn

  # Kubernetes reports a DaemonSet with no pods as rolled out.
  - name: runs-somewhere
    check: empty-coverage

  # A Linux image never starts on a Windows node.
  - name: one-operating-system
    check: mixed-platforms

  # Pending pods count as scheduled, and one of them stalls a whole rollout.
  - name: pods-can-start
    check: blocked-nodes
    action: warn

  # One unreachable node holds up a whole rollout, while the status reads as ready.
  - name: rollouts-finish
    check: stalled-rollout

  # Each agent is small, and together they can fill a small node.
  - name: room-for-work
    check: daemon-overhead
    max: 90%
    action: warn

  # A new node keeps its startup taint for ever if the agent that it waits for cannot get on it.
  - name: nodes-can-join
    check: startup-deadlock

  # Preferred affinity, a misspelt toleration and the like.
  - name: fields-take-effect
    check: ineffective-placement"""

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
    agents = survey.agents()
    text = _joined(
        _preface(survey),
        *_node_sets([*(group for group in agents if group.selector), *survey.pools]),
        f"rules:\n{_DROPS}",
        *(_coverage_rules(agents) if agents else [_NO_AGENTS]),
        *_running_rules(agents, survey, now),
        *_reservation_rules(survey),
        _HYGIENE,
    )
    if offenders := _offenders(_loaded(text), survey, now):
        text += "\n" + _joined(*_exemptions(offenders))
    policy = _loaded(text)
    for rulings in _offenders(policy, survey, now).values():
        raise InputError(f"found no policy that the cluster passes: {rulings[0].finding.headline}")
    return Starter(text, policy)


def _loaded(text: str) -> Policy:
    try:
        return parse_policy(text, "the starter policy")
    except InputError as error:
        raise InputError(f"a name in this cluster cannot go in a policy: {error.cause}") from None


def _offenders(policy: Policy, survey: Survey, now: datetime) -> dict[str, list[Ruling]]:
    offenders = {}
    for daemon_set in survey.daemon_sets:
        evaluation = judge(policy, survey.cluster, DaemonSetChange.audited(daemon_set), now)
        if rulings := [each for each in evaluation.rulings if each.action != "none" or each.error]:
            offenders[str(daemon_set)] = rulings
    return offenders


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
        "whenUnchecked: warn" + (_POOLS if survey.cluster.of(kinds.NODE_POOL) else "")
    )


def _node_sets(groups: Iterable[Group]) -> Iterator[str]:
    lines = [
        f"  {flow_yaml(name)}: {flow_yaml(selector)}  # {counted(nodes.bit_count(), 'node')}"
        for name, nodes, selector in dict.fromkeys(groups)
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
                str(d) for d in daemon_sets if (d.namespace == SYSTEM_NAMESPACE) == is_system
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
    """For each agent that is meant for every node. One rule each: in a rule, any one would do."""
    taken: list[str] = []
    for group, daemon_sets in agents.items():
        for daemon_set in daemon_sets if group.name in _WHOLE_FLEET else ():
            taken.append(unused_name(daemon_set.name, taken))
            fields: dict[str, str | list[str]] = {
                "name": f"running-{taken[-1]}",
                "check": "running",
                "for": [str(daemon_set)],
                "nodes": group.name,
            }
            policy = _loaded(f"version: 1\nrules:\n{_entry([], fields)}")
            [required] = RequiredSets(policy, survey.cluster, now).concerning(None)
            if required.readiness and required.readiness.outcome == "met":
                yield _entry(
                    ["It runs on each of these nodes today. Audits fail if it stops."], fields
                )
            else:
                why = (
                    "It is not known to be Ready on each of these nodes. Once it is, require that:"
                )
                rule = (f"  # {line[2:]}" for line in _entry([], fields).splitlines())
                yield "\n".join([f"  # {why}", *rule])


def _reservation_rules(survey: Survey) -> Iterator[str]:
    for name, pattern, nodes, tolerated_by in survey.reservations():
        guests = [str(each) for each in tolerated_by if each.namespace != SYSTEM_NAMESPACE]
        comment = f"This taint reserves {counted(nodes.bit_count(), 'node')}."
        yield _entry(
            [comment + (" The exceptions tolerate it today." if guests else "")],
            {
                "name": f"keep-off-{name}",
                "check": "forbidden-toleration",
                "taints": [str(pattern)],
                "except": [f"{SYSTEM_NAMESPACE}/*", *guests],
                "action": "warn",
            },
        )


def _exemptions(offenders: Mapping[str, Sequence[Ruling]]) -> Iterator[str]:
    heading = (
        "# Today's offenders. Mend each and delete its entry, or give the real reason.\n"
        "# `daemonguard audit` says when one is no longer needed.\n"
        "exemptions:\n"
    )
    for name, rulings in offenders.items():
        yield heading + _entry(
            [ruling.finding.headline for ruling in rulings],
            {
                "for": [name],
                "rules": list(dict.fromkeys(ruling.rule.name for ruling in rulings)),
                "reason": "predates this policy",
            },
        )
        heading = ""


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
