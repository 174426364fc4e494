"""Each change of a node makes a new Fleet, so the old one must go without a full collection."""

import gc
import weakref

import pytest

from tests.support import ROOT
from tests.support.judging import NOW, cluster, finished, manifest, node
from webhook.analysis.audit.whole_cluster import audit
from webhook.kube.daemonset import DaemonSet
from webhook.placement.fleet import Fleet
from webhook.policy.change import DaemonSetChange
from webhook.policy.judge import judge
from webhook.policy.loading import load_policy
from webhook.server.background.auditor import NEEDS


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.usefixtures("no_collector")
@pytest.mark.parametrize("name", ["default.yaml", "strict", "multi-tenant"])
def test_reviews_and_audits_leave_no_cycle_that_holds_the_fleet(name):
    policy, agent = load_policy(ROOT / "policies" / name), manifest("monitoring/node-exporter")
    shipper = manifest("logging/shipper")
    old = cluster([node("web"), node("db", {}, "db=true:NoSchedule")], agent, shipper)
    fleet = weakref.ref(old.fleet)
    finished(judge(policy, old, DaemonSetChange(daemon_set=DaemonSet.model_validate(agent)), NOW))
    audit(policy, old, NOW, NEEDS)
    successor = Fleet(old.fleet.nodes, old.fleet)
    del old
    assert fleet() is None
    assert len(successor) == 2
