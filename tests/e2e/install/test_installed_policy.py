"""The commands with no --policy, on a live cluster."""

import json

import pytest
import yaml

from tests.support import ROOT
from tests.support.command_line import daemonguard
from tests.support.installation import CHART, daemon_set, helm

OURS = """\
version: 1
temporaryTaints: [example.com/repair]
rules:
  - {name: ours, check: forbidden-nodes, nodes: all}
  - {name: elsewhere, check: required-priority-class, clusters: [staging]}
"""
READ = "nodes,namespaces,daemonsets,limitranges,runtimeclasses,priorityclasses"


@pytest.fixture(scope="module")
def control_plane_options():
    return {"users": {"developer": ["developers"]}}


@pytest.fixture(scope="module")
def plane(control_plane):
    control_plane.api.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "only"}})
    control_plane.api.create(daemon_set("installed"))
    control_plane.kubectl("create", "clusterrole", "reader", "--verb=list", f"--resource={READ}")
    binding = ("reader", "--clusterrole=reader", "--user=developer")
    control_plane.kubectl("create", "clusterrolebinding", *binding)
    return control_plane


@pytest.fixture
def run(plane, tmp_path):
    (tmp_path / "agent.yaml").write_text(yaml.safe_dump(daemon_set("agent")))

    def run(command, *options, user="admin"):
        files = [tmp_path / "agent.yaml"] if command == "check" else []
        kubeconfig = plane.kubeconfig_for(plane.tokens[user])
        return daemonguard(command, *files, f"--kubeconfig={kubeconfig}", *options)

    return run


@pytest.mark.parametrize("command", ["check", "audit"])
def test_with_no_install_the_default_policy_is_used_and_named(run, command):
    result = run(command)
    assert result.exit_code == 0
    assert "built-in default policy: no webhook is registered" in result.output


class TestInstalled:
    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def _installed(cls, plane):
        values = {"policy": {"text": OURS}, "clusterName": "prod"}
        target = (f"--kubeconfig={plane.kubeconfig}", "-ndaemonguard", "--create-namespace")
        helm("install", "daemonguard", CHART, *target, values=values)

    @pytest.mark.parametrize("command", ["check", "audit"])
    def test_its_policy_is_used_as_it_holds_in_this_cluster(self, run, command):
        result = run(command)
        assert result.exit_code == 1
        assert "installed policy, from ConfigMap daemonguard/daemonguard-policy" in result.output
        assert "rule ours, policy.yaml:4" in result.output
        assert "no priority class" not in result.output

    def test_explain_and_what_if_take_its_settings_and_not_its_rules(self, plane, run):
        new_node = run("what-if", "--like=only", "--taint=example.com/repair:NoSchedule")
        assert "untolerated temporary taint" in new_node.stdout
        # With the policy given, one more node that `ours` forbids makes the status 1.
        assert run("what-if", "--like=only").exit_code == 0
        plane.kubectl("taint", "node", "only", "example.com/repair:NoSchedule")
        explained, hidden = (
            run("explain", "default/installed", user=user) for user in ("admin", "developer")
        )
        plane.kubectl("taint", "node", "only", "example.com/repair-")
        assert "1 waiting" in explained.stdout
        assert (hidden.exit_code, "1 skipped" in hidden.stdout) == (0, True)
        assert "not evaluated: the settings of any installed policy" in hidden.stderr

    def test_the_digest_is_that_of_the_file(self, run, tmp_path):
        (tmp_path / "ours.yaml").write_text(OURS)
        given, installed = (
            json.loads(run("audit", "-ojson", *options).stdout)["policy"]["digest"]
            for options in ([f"--policy={tmp_path}/ours.yaml"], [])
        )
        assert given == installed

    def test_clusters_with_different_policies_are_not_judged_by_one_of_them(self, run):
        result = run("audit", "--cluster=test", f"--cluster=other={ROOT}/examples/fleet.yaml")
        assert result.exit_code == 2
        assert "these clusters have different policies" in result.output

    def test_the_default_is_never_passed_off_as_one_that_may_not_be_read(self, plane, run):
        def allow(resource):
            role = ("-ndaemonguard", resource)
            plane.kubectl("create", "role", *role, "--verb=get", f"--resource={resource}")
            plane.kubectl("create", "rolebinding", *role, f"--role={resource}", "--user=developer")

        def says(text, status):
            result = run("check", user="developer")
            return text in result.output and result.exit_code == status

        assert says("warning: judged by the built-in default policy: you may not see whether", 0)
        clusters = f"--cluster=file={ROOT}/examples/fleet.yaml", "--cluster=test"
        assert "you may not see whether" in run("check", *clusters, user="developer").stderr
        allow("deployments")
        plane.wait_until(lambda: says("cannot read the installed policy", 2))
        allow("configmaps")
        plane.wait_until(lambda: says("rule ours", 1))
