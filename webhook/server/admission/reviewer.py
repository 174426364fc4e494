"""A review's whole path: bytes in, a decision, bytes out."""

import time
from collections.abc import Iterator

from werkzeug.exceptions import ServiceUnavailable

from webhook import __version__
from webhook.analysis.idle_rules import idle_rules
from webhook.cluster.access import NodeAccess
from webhook.cluster.deleted_store import DeletedStore
from webhook.common.text import counted, some_of
from webhook.kube.daemonset import PROBE_ANNOTATION
from webhook.kube.kinds import DAEMON_SET, NODE
from webhook.kube.raw import field_at
from webhook.placement.cluster import Cluster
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
from webhook.server.admission.review import Review, answer, parse_review
from webhook.server.background.reloading import PolicyFiles
from webhook.server.sources import ClusterSource

DEFAULT_TIMEOUT_SECONDS = 3
# So that the answer has left by 60%. The rest is for the network, and for the caller's rounding up.
JUDGING_SHARE = 0.4
# To learn whether the requester may list nodes, judging included.
ACCESS_SHARE = 0.55
# For the first lists. It is less than the time after which the worker closes the connection.
WAITING_SHARE = 0.6
LONGEST_WAIT_SECONDS = 8
# A chart creates its namespace an instant before its DaemonSet.
NAMESPACE_WAIT_SECONDS = 1
# One release may hand nodes to a member of an agent an instant before it takes them from another.
MEMBER_WAIT_SECONDS = 1
_MOST_IDLE_RULES = 8


class Reviewer:
    def __init__(
        self,
        policy: PolicyFiles,
        source: ClusterSource,
        recorder: DecisionRecorder,
        *,
        access: NodeAccess | None,
        deleted: DeletedStore | None,
        name_nodes: bool,
    ) -> None:
        """With no `access` there is nobody to ask, and everyone may see the nodes."""
        self._policy = policy
        self._source = source
        self._recorder = recorder
        self._access = access
        self._deleted = deleted
        self._name_nodes = name_nodes
        self._nodes = source.reflectors.get(NODE)

    def respond(
        self, body: bytes | bytearray, query: str, arrived: float, *, trusted: bool = True
    ) -> bytes:
        """The answer to a body whose request `arrived` at that reading of `perf_counter`."""
        review = parse_review(body)._replace(trusted=trusted)
        started, timeout_at = arrived, arrived + _timeout_in(query)
        if not (synced := self._source.synced.is_set()):
            synced = self._await_first_lists(arrived, timeout_at)
            started = time.perf_counter()
        small = body.count(b",") <= PLAIN_VALUES
        deadline = started + JUDGING_SHARE * (timeout_at - started)
        policy, cluster = self._policy.policy, self._source.cluster
        if policy.reads_namespaces and review.namespace:
            seconds = min(NAMESPACE_WAIT_SECONDS, (deadline - time.perf_counter()) * 3 / 4)
            cluster = self._source.with_latest_namespace(review.namespace, seconds)
        seconds = min(ACCESS_SHARE * (timeout_at - started), LONGEST_WAIT_SECONDS)
        reader = self._reader(review, wait_until=started + seconds)
        state = ReviewState(policy, cluster, reader, self._deleted)
        decision = decide(review, state, deadline, small=small)
        if decision.verdict == "deny" and policy.settings.agents.name_of(str(review)):
            give_up_at = started + min(MEMBER_WAIT_SECONDS, (deadline - started) * 3 / 4)
            while decision.verdict == "deny" and (later := self._later(state.cluster, give_up_at)):
                state = state._replace(cluster=later)
                decision = decide(review, state, deadline, small=small)
        if self._nodes and not decision.note and (unparsable := list(self._nodes.unparsable)):
            decision = with_warning(decision, review, _without_nodes(unparsable, reader))
        if self._nodes and self._nodes.is_behind and not (decision.note or decision.unchecked):
            text = f"judged on the nodes as they were {self._nodes.age:.0f}s ago: the watch is down"
            decision = decision._replace(warnings=[warning(review, text), *decision.warnings])
        if policy.message:
            decision = with_message(decision, policy.message)
        probe = review.dry_run and field_at(review.new, "metadata", "annotations", PROBE_ANNOTATION)
        if probe:
            health = [*self._health(), *reader(self._policy_health, list[str])]
            echoes = [warning(review, f"probe {str(probe)[:64]} {text}") for text in health]
            decision = decision._replace(warnings=[*echoes, *decision.warnings])
        elif not synced and decision.unchecked and decision.verdict != "deny":
            # A failed call, and not an answer: the registration's failurePolicy decides.
            raise ServiceUnavailable("daemonguard is starting, and has not listed the cluster yet")
        response = answer(review, decision)
        self._recorder.add(Decided(review, decision, time.perf_counter() - arrived, bool(probe)))
        return response

    def _reader(self, review: Review, wait_until: float) -> Reader:
        if not (self._name_nodes and review.trusted):
            return has_no_rights
        if self._access is None:
            return sees_everything
        return AskedReader(self._access, review.user_info, wait_until)

    def _later(self, cluster: Cluster, give_up_at: float) -> Cluster | None:
        """Waits for the watch to bring a change of some DaemonSet."""
        while self._source.reflectors and time.perf_counter() < give_up_at:
            if (latest := self._source.cluster).daemon_sets is not cluster.daemon_sets:
                return latest
            time.sleep(0.005)
        return None

    def _await_first_lists(self, arrived: float, timeout_at: float) -> bool:
        """A restarted worker gets reviews at once, since its pod is still ready."""
        allowed = min(WAITING_SHARE * (timeout_at - arrived), LONGEST_WAIT_SECONDS)
        return self._source.synced.wait(arrived + allowed - time.perf_counter())

    def _health(self) -> Iterator[str]:
        """What `daemonguard doctor` reads: that we answered, then what we lack."""
        yield f"answered by daemonguard {__version__}"
        if self._policy.failure:
            yield "fault: its policy files are bad, so it goes by the last good ones"
        unreadable = self._source.cluster.unreadable
        if lacking := ", ".join(kind.plural for kind in unreadable if not kind.optional):
            yield f"fault: it cannot read {lacking}, so the rules that need them are unchecked"

    def _policy_health(self) -> list[str]:
        policy, cluster = self._policy.policy, self._source.cluster
        notes = [note.message for note in policy.warnings]
        if cluster.knows(DAEMON_SET):
            idle = cluster.memo.get((idle_rules, policy), lambda: list(idle_rules(policy, cluster)))
            notes += [note.message for note in sorted(idle, key=lambda note: not note.is_warning)]
        if rest := notes[_MOST_IDLE_RULES:]:
            notes[_MOST_IDLE_RULES:] = [f"and {len(rest)} more; `daemonguard audit` lists them"]
        return [f"digest: {policy.digest}", *(f"note: {note}" for note in notes)]


def _without_nodes(unparsable: list[tuple[str, str]], reader: Reader) -> str:
    names = reader(lambda: f" ({some_of(sorted(name for _, name in unparsable))})", str)
    return f"judged without {counted(len(unparsable), 'node')} that could not be read{names}"


def _timeout_in(query: str) -> int:
    """The API server says how long it will wait, in whole seconds: `timeout=3s`."""
    seconds = query.partition("timeout=")[2].partition("s")[0]
    return int(seconds) if seconds.isdecimal() and len(seconds) < 3 else DEFAULT_TIMEOUT_SECONDS
