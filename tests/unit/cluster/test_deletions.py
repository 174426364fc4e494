from webhook.cluster.deletions import MAX_REMEMBERED, REMEMBERED_SECONDS, Deletions
from webhook.kube.daemonset import DaemonSet
from webhook.kube.pod import PodSpec


def version(pool, name="agent", uid="first", **fields):
    return DaemonSet(name=name, uid=uid, pod=PodSpec(node_selector={"pool": pool}), **fields)


def watched(*versions):
    deletions = Deletions()
    for each in versions:
        deletions.saw(each)
    return deletions


def test_a_deleted_daemon_set_is_remembered_for_ten_minutes_with_no_other_change():
    agent, none = version("a"), {}
    deletions = watched(agent)
    assert deletions.recent({agent.key: agent}, now=0) == {}
    assert deletions.recent(none, now=5000) == {agent.key: agent}
    assert deletions.recent(none, now=4999 + REMEMBERED_SECONDS) == {agent.key: agent}
    assert deletions.recent(none, now=5000 + REMEMBERED_SECONDS) == {}


def test_the_last_version_counts_though_it_was_never_published():
    first, last = version("a"), version("b")
    deletions = watched(first)
    deletions.recent({first.key: first}, now=0)
    deletions.saw(last)
    assert deletions.recent({}, now=1) == {last.key: last}


def test_a_change_made_while_terminating_is_not_remembered():
    judged, unjudged = version("a"), version("b", deletion_timestamp="now")
    deletions = watched(judged, unjudged)
    assert deletions.recent({judged.key: unjudged}, now=0) == {judged.key: judged}
    assert deletions.recent({}, now=5000) == {judged.key: judged}


def test_one_that_was_only_seen_terminating_is_not_remembered():
    unjudged = version("b", deletion_timestamp="now")
    deletions = watched(unjudged)
    assert deletions.recent({unjudged.key: unjudged}, now=0) == {}
    assert deletions.recent({}, now=1) == {}


def test_one_that_is_created_again_is_no_longer_deleted():
    again = version("b", uid="second")
    deletions = watched(version("a"))
    assert deletions.recent({}, now=0)
    deletions.saw(again)
    assert deletions.recent({again.key: again}, now=1) == {}


def test_the_oldest_are_forgotten_first():
    deletions = watched(version("a", name="oldest"))
    deletions.recent({}, now=0)
    for number in range(MAX_REMEMBERED):
        deletions.saw(version("a", name=f"agent-{number}"))
    recent = deletions.recent({}, now=1)
    assert len(recent) == MAX_REMEMBERED
    assert ("default", "oldest") not in recent
