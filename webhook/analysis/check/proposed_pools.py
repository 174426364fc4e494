"""`check` under `discoverPools`: the pools among the manifests are a part of the change."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from webhook.analysis.pools.changes import with_pools
from webhook.checks.sdk.context import NO_NODES
from webhook.common.errors import InputError, Location
from webhook.inputs.files.document import Document
from webhook.inputs.identity import kind_of
from webhook.inputs.manifests.reading import ManifestSet
from webhook.inputs.pools import pool_from
from webhook.inputs.snapshots.state import State
from webhook.kube import kinds
from webhook.kube.node_pool import NodePool
from webhook.placement.cluster import Cluster
from webhook.placement.details import Detail
from webhook.placement.notes import Note
from webhook.policy.change import Change
from webhook.policy.evaluation import Evaluation, Ruling
from webhook.policy.finishing import finish
from webhook.policy.judge import judge
from webhook.policy.policy import Policy
from webhook.results.needs import Needs
from webhook.results.verdict import Result

_NOT_A_MANIFEST = Detail("it is not among the manifests, so the cluster's version was judged")


def pool_documents(policy: Policy, manifests: ManifestSet | None) -> list[Document]:
    companions = manifests.companions if manifests and policy.settings.discovers_pools else []
    return [each for each in companions if kind_of(each) is kinds.NODE_POOL]


class ProposedPools:
    """A pool's old version is that in `old`, or else the cluster's."""

    def __init__(
        self, policy: Policy, state: State, manifests: ManifestSet, old: ManifestSet | None
    ) -> None:
        self._policy, self.errors = policy, list[InputError]()
        self._documents: dict[str, Document] = {}
        self._standing = {each.name: each for each in state.standing_pools}
        self._new = {}
        for document in pool_documents(policy, manifests):
            try:
                pool = pool_from(document)
                self._new[pool.name], self._documents[pool.name] = pool, document
            except InputError as error:
                self.errors.append(error)
        self._old = {it.name: it for it in _readable(policy, old) if it.name in self._new}
        before = self._standing | self._old
        self.changed = [name for name, pool in self._new.items() if pool != before.get(name)]

    def sides(self, cluster: Cluster) -> tuple[Cluster | None, Cluster]:
        """The cluster with the old pools, if any changes, and with the new ones."""
        if not self.changed:
            return None, cluster
        today = cluster.with_objects(kinds.NODE_POOL, self._standing)
        today = with_pools(today, [*self._old.values()])
        return today, with_pools(today, [self._new[name] for name in self.changed])

    def others(
        self, today: Cluster | None, then: Cluster, now: datetime, needs: Needs
    ) -> Iterator[tuple[Result, Evaluation]]:
        """The cluster's DaemonSets that are no manifests, each with what the pools make worse."""
        for each in then.active_daemon_sets() if self._new else ():
            if each.key in then.superseded:
                continue
            change = Change(each, each, False, False, old_cluster=today)
            judged = judge(self._policy, then, change, now)
            rulings = [it for it in judged.rulings if today and _is_new(it, judged)]
            result = finish(judged, needs, rulings=rulings, installed=True)
            findings = [
                it._replace(location=self._place(*it.pools), details=[*it.details, _NOT_A_MANIFEST])
                for it in result.findings
            ]
            yield result._replace(findings=findings, not_evaluated=(), installed=True), judged

    def notes(self, cluster: Cluster) -> list[Note]:
        if not self.changed or cluster.knows(kinds.DAEMON_SET):
            return []
        message = (
            "not evaluated: what the changed pools do to DaemonSets that are not among the "
            "manifests; give a snapshot with the DaemonSets"
        )
        return [Note("not-evaluated", message)]

    def _place(self, *pools: str) -> Location:
        name = next((it for it in pools if it in self.changed), self.changed[0])
        return self._documents[name].locate("spec", "template", "spec", "taints")


def _readable(policy: Policy, old: ManifestSet | None) -> Iterator[NodePool]:
    """The change may be the very one that repairs a pool."""
    for document in pool_documents(policy, old):
        with suppress(InputError):
            yield pool_from(document)


def _is_new(ruling: Ruling, judged: Evaluation) -> bool:
    if ruling.error or ruling.finding.code == NO_NODES:
        return True
    return ruling.action != "none" and judged.is_new_on_these_pools(ruling.rule, ruling.finding)
