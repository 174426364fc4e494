import json

from tests.support import ROOT
from tests.support.command_line import daemonguard


def test_a_live_cluster_passes_the_policy_that_init_draws_from_it(control_plane, tmp_path):
    examples = ROOT / "examples"
    for namespace in ("monitoring", "logging"):
        control_plane.kubectl("create", "namespace", namespace)
    control_plane.kubectl("create", "-f", str(examples / "fleet.yaml"))
    for name in ("node-exporter", "log-collector-blanket"):
        control_plane.kubectl("create", "-f", str(examples / f"daemonsets/{name}.yaml"))
    policy, cluster = tmp_path / "policy.yaml", f"--kubeconfig={control_plane.kubeconfig}"

    written = daemonguard("init", cluster, "--output-file", policy)

    assert written.exit_code == 0, written.output
    assert "name: agents-on-linux" in policy.read_text()
    audit = json.loads(daemonguard("audit", cluster, "--policy", policy, "-o", "json").stdout)
    assert [each["verdict"] for each in audit["daemonSets"]] == ["admit", "admit"]
