"""A test file in, cases that are ready to judge out. Every error names its file and line."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from webhook.analysis.policy_tests.clusters import Clusters, followed
from webhook.analysis.policy_tests.compact import expanded_manifest
from webhook.analysis.policy_tests.document import (
    FORMAT_VERSION,
    CaseDocument,
    CompactDaemonSet,
    Expectation,
    SuiteDocument,
)
from webhook.analysis.proposal import proposal_of
from webhook.common.errors import InputError, Location
from webhook.common.text import some_of
from webhook.inputs.companions import companions_in, with_companions
from webhook.inputs.files.documents import Document, validated
from webhook.inputs.files.validation import refuse_repeats, require_known, require_version
from webhook.inputs.manifests.manifest import Manifest, manifest_from
from webhook.inputs.manifests.reading import ManifestSet, read_manifests
from webhook.inputs.snapshots.state import State
from webhook.kube import kinds
from webhook.placement.cluster import Cluster
from webhook.placement.notes import Note
from webhook.policy.change import Change, Requester
from webhook.policy.loading import load_policy
from webhook.policy.policy import Policy


class Case(NamedTuple):
    """One case of a test file."""

    name: str
    document: Document
    # As it holds in the case's cluster.
    policy: Policy
    operation: str
    # An audit is of the cluster after it.
    change: Change
    # None for an audit of the whole cluster.
    subject: Manifest | None
    now: datetime
    expectation: Expectation

    @property
    def cluster(self) -> Cluster:
        return self.change.after


class Suite(NamedTuple):
    cases: list[Case]
    # Those of the policy that the file names.
    warnings: Sequence[Note]


def suite_from(document: Document, policy: Policy | None) -> Suite:
    """A policy that is given replaces the one that the file names."""
    _check_version(document)
    written = validated(SuiteDocument, document)
    warnings: Sequence[Note] = ()
    if policy is None:
        if not written.policy:
            raise document.error("policy is required, unless --policy is given")
        policy = load_policy(followed(document.child("policy")))
        warnings = policy.warnings
    refuse_repeats("case", _places([case.name for case in written.cases], document.child("cases")))
    clusters = Clusters(written, document)
    cases = [
        _case(case, document.child("cases", index), written, clusters, policy)
        for index, case in enumerate(written.cases)
    ]
    for case in cases:
        _check_names(case, policy.of_all_clusters)
    return Suite(cases, warnings)


def _check_version(document: Document) -> None:
    value = document.value
    if not isinstance(value, dict):
        return
    if "cases" not in value and ("rules" in value or "kind" in value):
        what = "a policy" if "rules" in value else "a Kubernetes object"
        raise document.error(f"this is {what}, not a policy test, which has `cases`")
    require_version(document, FORMAT_VERSION)


def _case(
    case: CaseDocument, document: Document, suite: SuiteDocument, clusters: Clusters, policy: Policy
) -> Case:
    subject, others, old = ManifestSet(), ManifestSet(), None
    sources = [] if case.daemon_set is None else [(document.child("daemonSet"), subject)]
    sources += ((document.child("others", index), others) for index in range(len(case.others)))
    places = [(str(_read(source, found).daemon_set), source.locate()) for source, found in sources]
    refuse_repeats("DaemonSet", places)
    cluster = clusters.of(case, document)
    mutations = (case if "mutations" in case.model_fields_set else suite).mutations
    whole = policy.of_all_clusters
    whole = replace(whole, mutations=[*whole.mutations, *mutations])
    policy = whole.in_cluster(cluster.name)
    new = next(iter(subject.daemon_sets), None)
    if new and case.operation == "audit":
        others.daemon_sets.append(new)
        others.companions.extend(subject.companions)
        subject = ManifestSet()
    elif new and case.operation == "prune":
        subject, old = ManifestSet(companions=subject.companions), subject
    elif new and case.old is not None:
        old = _old_version(document, new)
    errors: list[InputError] = []
    cluster = _with_installed(cluster, policy, others, errors, instead_of=new)
    requester = Requester(case.user, case.groups) if case.user or case.groups else None
    proposal = proposal_of(
        policy, State(cluster, {}, {}), subject, old, requester, prune=case.operation == "prune"
    )
    for error in (*errors, *proposal.errors):
        raise error
    change, now = proposal.change, clusters.now(case)
    return Case(case.name, document, policy, case.operation, change, new, now, case.expect)


def _with_installed(
    cluster: Cluster,
    policy: Policy,
    installed: ManifestSet,
    errors: list[InputError],
    *,
    instead_of: Manifest | None,
) -> Cluster:
    """A snapshot's version of the case's own DaemonSet is left out: the case says what is old."""
    own = instead_of and instead_of.daemon_set.key
    daemon_sets = {key: other for key, other in cluster.daemon_sets.items() if key != own}
    for manifest in map(policy.as_admitted, installed.daemon_sets):
        daemon_sets[manifest.daemon_set.key] = manifest.daemon_set
    return replace(
        with_companions(cluster, companions_in(installed.companions, errors)),
        daemon_sets=daemon_sets,
        listed=cluster.listed | {kinds.DAEMON_SET, kinds.DEVICE_CLASS},
        # A case says which DaemonSets and pods there are, whatever its snapshots were made of.
        only_in={
            kind: namespaces
            for kind, namespaces in cluster.only_in.items()
            if kind not in (kinds.DAEMON_SET, kinds.POD)
        },
    )


def _old_version(case: Document, new: Manifest) -> ManifestSet:
    found = ManifestSet()
    old = _read(case.child("old"), found, str(new.daemon_set))
    if old.daemon_set.key != new.daemon_set.key:
        raise case.error(f"{old.daemon_set} is not a version of {new.daemon_set}", "old")
    if any(
        case.child(key).value.keys().isdisjoint(("kind", "file")) for key in ("daemonSet", "old")
    ):
        # The compact form has no selector of its own, so it does not change one.
        same = old.daemon_set.model_copy(update={"selector": new.daemon_set.selector})
        found.daemon_sets[0] = replace(old, daemon_set=same)
    return found


def _read(document: Document, found: ManifestSet, default_name: str = "") -> Manifest:
    found.daemon_sets.append(manifest := _manifest(document, found.companions, default_name))
    return manifest


def _manifest(document: Document, companions: list[Document], default_name: str) -> Manifest:
    """Any of the three forms. What a file holds beside its DaemonSet joins `companions`."""
    if document.value.keys() & {"apiVersion", "kind"}:
        return manifest_from(document)
    compact = validated(CompactDaemonSet, document)
    name = compact.name or default_name
    if not compact.file:
        if not name:
            raise document.error("name is required, as namespace/name")
        return expanded_manifest(document, name)
    path = followed(document.child("file"))
    found = read_manifests([path], name.partition("/")[0])
    if found.errors:
        raise found.errors[0]
    companions += found.companions
    by_name = {str(manifest.daemon_set): manifest for manifest in found.daemon_sets}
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
    pools = [*policy.settings.pools.pools, *case.cluster.of(kinds.NODE_POOL)]
    for index, rule in enumerate(expected):
        entry = document.child(index)
        require_known("rule", rule.name, [known.name for known in policy.rules], entry)
        for position, node in enumerate(rule.nodes or ()):
            require_known(
                "node", node, fleet.positions if fleet else (), entry.child("nodes", position)
            )
        for position, pool in enumerate(rule.pools or ()):
            require_known("pool", pool, pools, entry.child("pools", position))
