"""A result for a reader who may not list nodes.

Such a reader gets no node's name, no label value that nodes have, no pool's name and no object of
another namespace. Nodes are sets, which cannot be named without the fleet. Values and pools are
marked where they are written (common/private_text.py). Objects are known by their form,
namespace/name. No text is searched for values, since a masked word would give its value away.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property

from webhook.common.private_text import HIDDEN
from webhook.kube.daemonset import CONFIRM_DROP_ANNOTATION, LEAVES_ANNOTATION, DaemonSet
from webhook.kube.pod import PodSpec
from webhook.kube.well_known import PLATFORM_LABELS
from webhook.placement.fleet import Fleet
from webhook.placement.notes import Detail
from webhook.results.verdict import Fix, NoFix, Result, RuleFinding

_FIX_WITHHELD = "it names nodes or their labels; `daemonguard check` shows it to who may list nodes"
_WORD = re.compile(r"[A-Za-z0-9](?:[\w./-]*[A-Za-z0-9])?")
_NAMESPACED_NAME = re.compile(r"([a-z0-9-]+)/[a-z0-9.-]+")


def redacted(result: Result, old: DaemonSet | None = None) -> Result:
    """`old` is the version that is replaced, if the reader has that too."""
    if not result.findings:
        return replace(result, not_evaluated=(), fleet=None)
    secrets = _Secrets(result, old)
    fix, no_fix = secrets.fix(result.fix, result.no_fix)
    findings = [secrets.finding(finding) for finding in result.findings]
    # Without the fleet, no printer can turn a set of nodes into names.
    return replace(result, findings=findings, fix=fix, no_fix=no_fix, not_evaluated=(), fleet=None)


class _Secrets:
    def __init__(self, result: Result, old: DaemonSet | None) -> None:
        self._result = result
        self._versions = [result.daemon_set, *([old] if old else [])]
        self._fleet = result.fleet or Fleet(())

    def finding(self, finding: RuleFinding) -> RuleFinding:
        fix, no_fix = self.fix(finding.fix, finding.no_fix)
        return replace(
            finding,
            headline=self._masked(finding.public_headline or finding.headline),
            details=list(dict.fromkeys(filter(None, map(self._detail, finding.details)))),
            leaves=None if self._is_in(finding.leaves or "") else finding.leaves,
            pools=(),
            causes=(),
            fix=fix,
            no_fix=no_fix,
        )

    def fix(self, fix: Fix | None, no_fix: Iterable[NoFix]) -> tuple[Fix | None, list[NoFix]]:
        reasons = [NoFix(rule, self._masked(public or reason)) for rule, reason, public in no_fix]
        if fix is None or not self._is_in_fix(fix):
            return fix, reasons
        rules = [finding.rule.name for finding in self._result.with_action("deny")]
        return None, [
            NoFix(rule, _FIX_WITHHELD) for rule in rules if rule not in fix.left
        ] + reasons

    def _detail(self, detail: Detail) -> Detail | None:
        if (line := detail.public_line) is not None:
            return Detail(self._masked(line), kind=detail.kind) if line else None
        return replace(detail, text=self._masked(detail.text))

    def _is_in_fix(self, fix: Fix) -> bool:
        labels = (value for key, value in _selected(fix.after) if key not in PLATFORM_LABELS)
        tolerated = (toleration.value for toleration in fix.after.tolerations)
        return any(value and value not in self._in_request for value in labels) or self._is_in(
            " ".join([*tolerated, fix.leaves or ""])
        )

    def _masked(self, text: str) -> str:
        return _WORD.sub(lambda word: HIDDEN if self._is_secret(word[0]) else word[0], text)

    def _is_in(self, text: str) -> bool:
        return any(map(self._is_secret, _WORD.findall(text)))

    def _is_secret(self, word: str) -> bool:
        is_secret = self._is_foreign(word) or self._is_node_in_a_taint(word)
        return is_secret and word not in self._in_request

    def _is_foreign(self, word: str) -> bool:
        """Whether it reads as an object of another namespace, and as no key."""
        name = _NAMESPACED_NAME.fullmatch(word)
        is_key = word in self._fleet.label_keys() or word in self._fleet.taints
        is_key |= word in (LEAVES_ANNOTATION, CONFIRM_DROP_ANNOTATION)
        return name is not None and name[1] != self._result.daemon_set.namespace and not is_key

    def _is_node_in_a_taint(self, word: str) -> bool:
        """Some controllers taint a node with its own name."""
        node = self._fleet.named(word)
        taints = (values for by_effect in self._fleet.taints.values() for values in by_effect)
        return bool(node) and any(values.with_value(word) & node for values in taints)

    @cached_property
    def _in_request(self) -> set[str]:
        """What the reader has written themselves."""
        words = set()
        for daemon_set in self._versions:
            pod = daemon_set.pod
            words |= {*daemon_set.key, str(daemon_set), *_WORD.findall(daemon_set.leaves)}
            words |= {pod.node_name, pod.runtime_class_name or "", pod.priority_class_name}
            words.update(*_selected(pod))
            words.update(*((toleration.key, toleration.value) for toleration in pod.tolerations))
        return words


def _selected(pod: PodSpec) -> Iterator[tuple[str, str]]:
    """Each key and value that its selector or its required affinity names."""
    yield from pod.node_selector.items()
    for term in pod.required_terms or ():
        for requirement in term.requirements:
            yield from ((requirement.key, value) for value in requirement.values or [""])
