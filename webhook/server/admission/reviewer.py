"""A review's whole path: bytes in, a decision, bytes out."""

import time
from dataclasses import dataclass

from werkzeug.exceptions import ServiceUnavailable

from webhook import __version__
from webhook.analysis.policy_observations import idle_rules
from webhook.cluster.access import NodeAccess
from webhook.cluster.deleted_store import DeletedStore
from webhook.cluster.live import ClusterSource
from webhook.common.text import counted, some_of
from webhook.kube.daemonset import PROBE_ANNOTATION
from webhook.kube.kinds import DAEMON_SET, NODE
from webhook.kube.raw import field_at
from webhook.placement.cluster import Cluster
from webhook.policy.policy import Policy
from webhook.server.admission.decision import (
    PLAIN_VALUES,
    ReviewState,
    decide,
    warning,
    with_message,
    with_warning,
)
from webhook.server.admission.readers import AskedReader, Reader, has_no_rights, sees_everything
from webhook.server.admission.recorder import Decided, DecisionRecorder
from webhook.server.admission.review import Decision, Review, answer, parse_review
from webhook.server.background.reloading import PolicyFiles

DEFAULT_TIMEOUT_SECONDS = 3
# So that the answer has left by 60%. The rest is for the network, and for the caller's rounding up.
JUDGING_SHARE = 0.4
# To learn whether the requester may list nodes. Giving up hides names; a late answer admits.
ACCESS_SHARE = 0.2
# For the first lists. It is less than the time after which the worker closes the connection.
WAITING_SHARE = 0.6
LONGEST_WAIT_SECONDS = 8
# How long a review waits for a new Namespace, or for a change of another DaemonSet.
WATCH_LAG_SECONDS = 1
_MOST_NOTES = 8  # in the answer to a probe


@dataclass(frozen=True, kw_only=True)
class Reviewer:
    files: PolicyFiles
    source: ClusterSource
    recorder: DecisionRecorder
    access: NodeAccess | None  # With nobody to ask, everyone may see the nodes.
    deleted: DeletedStore | None
    name_nodes: bool

    def respond(
        self, body: bytes | bytearray, query: str, arrived: float, *, trusted: bool = True
    ) -> bytes:
        """The answer to a body whose request `arrived` at that reading of `perf_counter`."""
        review = parse_review(body, trusted=trusted)
        started, timeout_at = arrived, arrived + _timeout_in(query)
        if not (synced := self.source.synced.is_set()):
            # A restarted worker gets reviews at once, since its pod is still ready.
            allowed = min(WAITING_SHARE * (timeout_at - arrived), LONGEST_WAIT_SECONDS)
            synced = self.source.synced.wait(arrived + allowed - time.perf_counter())
            started = time.perf_counter()
        seconds = timeout_at - started
        reader = self._reader(review, started + min(ACCESS_SHARE * seconds, LONGEST_WAIT_SECONDS))
        small = body.count(b",") <= PLAIN_VALUES
        decision = self._decide(review, reader, started + JUDGING_SHARE * seconds, small=small)
        decision = self._with_doubts_of_nodes(decision, review, reader)
        decision = with_message(decision, self.files.policy.message)
        if echoes := _probe_echoes(review, self.files, self.source.cluster, reader):
            decision = decision._replace(warnings=[*echoes, *decision.warnings])
        elif not synced and decision.unchecked and decision.verdict != "deny":
            # A failed call, and not an answer: the registration's failurePolicy decides.
            raise ServiceUnavailable("daemonguard is starting, and has not listed the cluster yet")
        response = answer(review, decision)
        self.recorder.add(Decided(review, decision, time.perf_counter() - arrived, bool(echoes)))
        return response

    def _decide(self, review: Review, reader: Reader, deadline: float, *, small: bool) -> Decision:
        """What a release wrote an instant ago may not have reached us, so it may wait for that."""
        policy, cluster, now = self.files.policy, self.source.cluster, time.perf_counter()
        patience = min(WATCH_LAG_SECONDS, (deadline - now) * 3 / 4)
        if policy.reads_namespaces and review.namespace:
            cluster = self.source.with_latest_namespace(review.namespace, patience)
        state = ReviewState(policy, cluster, reader, self.deleted)
        decision = decide(review, state, deadline, small=small)
        # Another member of its agent may just have taken over the nodes that it leaves.
        while (
            decision.verdict == "deny"
            and policy.settings.agents.name_of(str(review))
            and (later := self._later(state.cluster, give_up_at=now + patience))
        ):
            state = state._replace(cluster=later)
            decision = decide(review, state, deadline, small=small)
        return decision

    def _with_doubts_of_nodes(self, decision: Decision, review: Review, reader: Reader) -> Decision:
        nodes = self.source.reflectors.get(NODE)
        if nodes is None or decision.note:
            return decision
        if unparsable := sorted(name for _, name in list(nodes.unparsable)):
            names = reader(lambda: f" ({some_of(unparsable)})", str)
            text = f"judged without {counted(len(unparsable), 'node')} that could not be read"
            return with_warning(decision, review, text + names)
        if nodes.is_behind and not decision.unchecked:
            text = f"judged on the nodes as they were {nodes.age:.0f}s ago: the watch is down"
            return decision._replace(warnings=[warning(review, text), *decision.warnings])
        return decision

    def _reader(self, review: Review, wait_until: float) -> Reader:
        if not (self.name_nodes and review.trusted):
            return has_no_rights
        if self.access is None:
            return sees_everything
        return AskedReader(self.access, review.user_info, wait_until)

    def _later(self, cluster: Cluster, give_up_at: float) -> Cluster | None:
        """Waits for the watch to bring a change of some DaemonSet."""
        while self.source.reflectors and time.perf_counter() < give_up_at:
            if (latest := self.source.cluster).daemon_sets is not cluster.daemon_sets:
                return latest
            time.sleep(0.005)
        return None


def _timeout_in(query: str) -> int:
    """The API server says how long it will wait, in whole seconds: `timeout=3s`."""
    seconds = query.partition("timeout=")[2].partition("s")[0]
    return int(seconds) if seconds.isdecimal() and len(seconds) < 3 else DEFAULT_TIMEOUT_SECONDS


def _probe_echoes(
    review: Review, files: PolicyFiles, cluster: Cluster, reader: Reader
) -> list[str]:
    """Tells `daemonguard doctor` that we were reached, and what we lack. Others get nothing."""
    token = review.dry_run and field_at(review.new, "metadata", "annotations", PROBE_ANNOTATION)
    if not token:
        return []
    lines = [f"answered by daemonguard {__version__}"]
    if files.failure:
        lines.append("fault: its policy files are bad, so it goes by the last good ones")
    if lacking := ", ".join(kind.plural for kind in cluster.unreadable if not kind.optional):
        lines.append(f"fault: it cannot read {lacking}, so the rules that need them are unchecked")
    lines += reader(lambda: _of_policy(files.policy, cluster), list[str])
    return [warning(review, f"probe {str(token)[:64]} {line}") for line in lines]


def _of_policy(policy: Policy, cluster: Cluster) -> list[str]:
    notes = [note.message for note in policy.warnings]
    if cluster.knows(DAEMON_SET):
        idle = cluster.memo.get((idle_rules, policy), lambda: list(idle_rules(policy, cluster)))
        notes += [note.message for note in sorted(idle, key=lambda note: not note.is_warning)]
    if rest := notes[_MOST_NOTES:]:
        notes[_MOST_NOTES:] = [f"and {len(rest)} more; `daemonguard audit` lists them"]
    return [f"digest: {policy.digest}", *(f"note: {note}" for note in notes)]
