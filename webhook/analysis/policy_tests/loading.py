"""A test file in, cases that are ready to judge out. Every error names its file and line."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, time
from pathlib import Path
from typing import NamedTuple

from webhook.analysis.policy_tests.compact import expanded_manifest, expanded_nodes
from webhook.analysis.policy_tests.document import (
    FORMAT_VERSION,
    MOST_NODES,
    CaseDocument,
    CompactDaemonSet,
    Expectation,
    SuiteDocument,
    Surroundings,
)
from webhook.common.errors import Location
from webhook.common.text import some_of
from webhook.inputs.files.documents import Document, validated
from webhook.inputs.files.validation import refuse_repeats, require_known, require_version
from webhook.inputs.manifests.reading import Manifest, manifest_from, read_manifests
from webhook.inputs.snapshots.reading import read_snapshots
from webhook.kube import kinds
from webhook.kube.objects import NAMESPACE_NAME_LABEL, Namespace
from webhook.placement.cluster import Cluster
from webhook.placement.fleet import Fleet
from webhook.policy.change import Change, RawChange, Requester, change_of
from webhook.policy.loading import load_policy
from webhook.policy.policy import Policy


class Case(NamedTuple):
    """One case of a test file."""

    name: str
    document: Document
    cluster: Cluster
    change: Change
    now: datetime
    expectation: Expectation


class Suite(NamedTuple):
    policy: Policy
    cases: list[Case]


def suite_from(document: Document, policy: Policy | None) -> Suite:
    """A policy that is given replaces the one that the file names."""
    _check_version(document)
    written = validated(SuiteDocument, document)
    if policy is None:
        if not written.policy:
            raise document.error("policy is required, unless --policy is given")
        policy = load_policy(_followed(document.child("policy")))
    refuse_repeats("case", _places([case.name for case in written.cases], document.child("cases")))
    loader = _CaseLoader(document, written, policy)
    cases = [loader.case(index) for index in range(len(written.cases))]
    for case in cases:
        _check_names(case, policy)
    return Suite(policy, cases)


def _check_version(document: Document) -> None:
    value = document.value
    if not isinstance(value, dict):
        return
    if "cases" not in value and ("rules" in value or "kind" in value):
        what = "a policy" if "rules" in value else "a Kubernetes object"
        raise document.error(f"this is {what}, not a policy test, which has `cases`")
    require_version(document, FORMAT_VERSION)


class _CaseLoader:
    def __init__(self, document: Document, suite: SuiteDocument, policy: Policy) -> None:
        self._policy = policy
        self._document = document
        self._suite = suite
        self._shared: Cluster | None = None

    def case(self, index: int) -> Case:
        case, document = self._suite.cases[index], self._document.child("cases", index)
        companions: list[Document] = []
        new = _manifest(document.child("daemonSet"), companions)
        others = [
            _manifest(document.child("others", at), companions) for at in range(len(case.others))
        ]
        new, *others = map(self._policy.as_admitted, [new, *others])
        present = [each.daemon_set for each in (new, *others)]
        places = [(str(new.daemon_set), document.locate("daemonSet"))]
        places += _places([str(each.daemon_set) for each in others], document.child("others"))
        refuse_repeats("DaemonSet", places)
        cluster = self._cluster(case, document, companions)
        cluster = replace(
            cluster,
            daemon_sets={**cluster.daemon_sets, **{each.key: each for each in present}},
            listed=cluster.listed | {kinds.DAEMON_SET, kinds.DEVICE_CLASS},
        )
        cluster = _with_namespaces(cluster, self._suite.namespaces | case.namespaces)
        day = case.now or self._suite.now
        now = datetime.combine(day, time(), UTC) if day else datetime.now(UTC)
        change = _change(case, document, new, self._policy)
        return Case(case.name, document, cluster, change, now, case.expect)

    def _cluster(self, case: CaseDocument, at: Document, companions: list[Document]) -> Cluster:
        if case.model_fields_set & {"nodes", "snapshots"}:
            return self._described(case, at, companions)
        if companions:
            return self._described(self._suite, self._document, companions)
        self._shared = self._shared or self._described(self._suite, self._document, ())
        return self._shared

    def _described(
        self, written: Surroundings, document: Document, companions: Sequence[Document]
    ) -> Cluster:
        paths = [_followed(document.child("snapshots", at)) for at in range(len(written.snapshots))]
        cluster = read_snapshots(paths, companions).cluster
        if sum(node.count or 1 for node in written.nodes.values()) > MOST_NODES:
            raise document.error(f"more than {MOST_NODES} nodes", "nodes")
        nodes = list(expanded_nodes(written.nodes))
        for name, count in Counter(node.name for node in nodes).items():
            if count > 1:
                raise document.error("a `count` makes a node of this name too", "nodes", name)
        if nodes:
            fleet = Fleet([*(cluster.fleet.nodes if cluster.fleet else ()), *nodes])
            return replace(cluster, fleet=fleet, listed=cluster.listed | {kinds.NODE})
        if cluster.fleet is None:
            return replace(cluster, unreadable={kinds.NODE: "the test gives no nodes"})
        return cluster


def _with_namespaces(cluster: Cluster, labels: Mapping[str, dict[str, str]]) -> Cluster:
    return cluster.with_namespaces(
        Namespace(name=name, labels=own | {NAMESPACE_NAME_LABEL: name})
        for name, own in labels.items()
    )


def _followed(reference: Document) -> str:
    """The path that a test file names. If nothing is there, the fault is the test's."""
    path = str(Path(reference.source).parent / reference.value)
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises for some names)
        raise reference.error(f"there is no {path}; paths are relative to the test file")
    # The tidy spelling is for messages. Behind a symbolic link, `..` leads elsewhere.
    tidy = os.path.normpath(path)
    return tidy if os.path.realpath(tidy) == os.path.realpath(path) else path


def _change(case: CaseDocument, document: Document, new: Manifest, policy: Policy) -> Change:
    requester = Requester(case.user, case.groups) if case.user or case.groups else None
    if case.old is None:
        return change_of(
            (new.daemon_set, new.revision), None, requester, raw=RawChange(new.document.value, None)
        )
    old = policy.as_admitted(_manifest(document.child("old"), [], str(new.daemon_set)))
    if old.daemon_set.key != new.daemon_set.key:
        raise document.error(f"{old.daemon_set} is not a version of {new.daemon_set}", "old")
    return change_of(
        (new.daemon_set, new.revision),
        (old.daemon_set, old.revision),
        requester,
        raw=RawChange(new.document.value, old.document.value),
    )


def _manifest(document: Document, companions: list[Document], default_name: str = "") -> Manifest:
    """Any of the three forms. What a file holds beside its DaemonSet joins `companions`."""
    if document.value.keys() & {"apiVersion", "kind"}:
        return manifest_from(document)
    compact = validated(CompactDaemonSet, document)
    name = compact.name or default_name
    if not compact.file:
        if not name:
            raise document.error("name is required, as namespace/name")
        return expanded_manifest(document, name)
    path = _followed(document.child("file"))
    found = read_manifests([path], name.partition("/")[0])
    if found.errors:
        raise found.errors[0]
    companions += found.companions
    by_name = {str(each.daemon_set): each for each in found.daemon_sets}
    if not by_name:
        raise document.error(f"no DaemonSet found in {path}", "file")
    if not name and len(by_name) > 1:
        raise document.error(f"{path} has {some_of(list(by_name))}; pick one with name", "file")
    if name and name not in by_name:
        raise document.error(f"{path} has no {name}, but {some_of(list(by_name))}", "file")
    return by_name[name] if name else found.daemon_sets[0]


def _places(names: Sequence[str], items: Document) -> list[tuple[str, Location]]:
    return [(name, items.locate(index)) for index, name in enumerate(names)]


def _check_names(case: Case, policy: Policy) -> None:
    expected, document = case.expectation.rules or (), case.document.child("expect", "rules")
    refuse_repeats("rule", _places([rule.name for rule in expected], document))
    fleet = case.cluster.fleet
    for index, rule in enumerate(expected):
        entry = document.child(index)
        require_known("rule", rule.name, [each.name for each in policy.rules], entry)
        for at, node in enumerate(rule.nodes or ()):
            require_known("node", node, fleet.positions if fleet else (), entry.child("nodes", at))
        for at, pool in enumerate(rule.pools or ()):
            require_known("pool", pool, policy.settings.pools.pools, entry.child("pools", at))
