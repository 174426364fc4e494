import pytest

from tests.support.audited import EVERYWHERE, audit_of, daemon_set, node, policy
from webhook.analysis.audit.losses import losses_between
from webhook.cluster.api import ApiError
from webhook.server.events.losses import QUIET_SECONDS, LossEvents
from webhook.server.events.writer import EventWriter

RUNNING = {"name": "edr", "check": "running", "for": ["default/agent"], "nodes": "linux"}
A, B, C = map(node, "abc")
OTHER = daemon_set("other", nodeSelector={"no": "where"})


def fargate(name):
    return node(name, **{"eks.amazonaws.com/compute-type": "fargate"})


def agent(desired=3, ready=None, **spec):
    return daemon_set(status=(desired, desired, desired if ready is None else ready, 0), **spec)


class Client:
    def __init__(self, failures=0):
        self.messages, self._failures = [], failures

    def create(self, subject, _name, content):
        if self._failures:
            self._failures -= 1
            raise ApiError(503, "unavailable")
        self.messages.append((subject.name, content[2]))


@pytest.fixture
def events(tmp_path):
    def after(*states, rule=RUNNING, failures=0):
        client = Client(failures)
        writer = EventWriter(client)
        recorder = LossEvents(writer)
        for clock, objects in enumerate([[A, B, C, agent()], *states]):
            audit = audit_of(tmp_path, objects, policy(rule))
            recorder.record_audit(audit, clock)
        for rounds in (2, 4, 6):
            recorder.record_audit(audit, rounds * QUIET_SECONDS)
            writer.write_some(rounds * QUIET_SECONDS)
        assert all(name == "agent" for name, _ in client.messages)
        return [message.partition(": ")[2] for _, message in client.messages]

    return after


@pytest.mark.parametrize("rule", [RUNNING, EVERYWHERE | {"nodes": "linux"}])
def test_a_burst_of_relabelled_nodes_is_one_event(events, rule):
    states = [A, B, fargate("c"), agent()], [A, fargate("b"), fargate("c"), agent()]
    assert events(*states, rule=rule) == ["2 nodes left the set linux, now labelled as virtual"]


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ([A, B, node("c", **{"kubernetes.io/os": "x"}), agent()], "1 node left the set linux"),
        ([A, B, node("c", "x:NoExecute"), agent(2)], "1 node of the set linux lost coverage"),
        ([A, B, C, OTHER], "3 nodes of the set linux lost it, as it was deleted"),
        (
            [A, B, C, agent(3, 2)],
            "at least 1 node of the set linux lost a Ready pod, by the status",
        ),
    ],
)
def test_each_kind_of_loss_is_told(events, state, message):
    assert events(state) == [message]


@pytest.mark.parametrize(
    "states",
    [
        [[A, B, agent(2)]],
        [[A, B, C, node("d"), node("gpu", "gpu:NoSchedule"), fargate("f"), agent(4, 3)]],
        [[A, B, node("c", "karpenter.sh/disrupted:NoSchedule"), agent(2)]],
        [[A, B, node("c", "node.kubernetes.io/unreachable:NoSchedule"), agent(2)]],
        [[A, B, node("c", "drain:NoExecute"), agent(2)], [A, B, agent(2)]],
        [[A, B, C, agent(3, 2)], [A, B, agent(2)]],
    ],
)
def test_ordinary_scaling_is_no_event(events, states):
    assert events(*states) == []


def test_a_successor_under_the_same_rule_is_no_loss(events):
    successor = daemon_set("agent-2", status=(3, 3, 3, 0))
    assert events([A, B, C, successor], rule=RUNNING | {"for": ["default/agent*"]}) == []


def test_listing_it_under_agents_is_no_loss_though_the_rule_misses_another(tmp_path):
    rule = RUNNING | {"for": ["default/agent", "security/edr"]}
    policies = policy(rule), policy(rule, agents={"logs": ["default/agent", "default/other"]})
    audits = [audit_of(tmp_path, [A, B, C, agent(), OTHER], rules) for rules in policies]
    assert [*losses_between(*audits), *losses_between(*reversed(audits))] == []


@pytest.mark.parametrize("old", [[daemon_set(nodeSelector={"pool": "old"})], []])
def test_a_migration_loses_only_the_nodes_that_no_member_has(tmp_path, old):
    nodes = [node("a", pool="old"), node("b", pool="new"), node("c", pool="neither")]
    new = daemon_set("new", nodeSelector={"pool": "new"})
    rules = policy(EVERYWHERE, agents={"logs": ["default/agent", "default/new"]})
    before, after = (audit_of(tmp_path, [*nodes, new, *rest], rules) for rest in ([agent()], old))
    [loss] = losses_between(before, after)
    assert loss.nodes == ({"c"} if old else {"a", "c"})


def test_only_the_log_has_names_and_a_failed_write_is_tried_again(events, caplog):
    messages = events([A, B, node("c", "x:NoExecute"), agent(2)], failures=1)
    assert messages == ["1 node of the set linux lost coverage"]
    assert "lost coverage (c)" in caplog.text
