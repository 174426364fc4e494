"""`--cluster NAME` reads a context of the kubeconfig, beside others that come from files."""

import json

from tests.support.command_line import daemonguard
from tests.support.judging import manifest, node, rule, write


def test_a_live_cluster_is_judged_beside_a_file_and_one_that_refuses(control_plane, tmp_path):
    for raw in (node("web"), node("batch", {}, "batch:NoSchedule"), manifest("default/agent")):
        control_plane.api.create(raw)
    config = json.loads(control_plane.kubeconfig.read_text())
    config["users"].append({"name": "stranger", "user": {"token": "unknown"}})
    config["contexts"] += [
        {"name": name, "context": {"cluster": "test", "user": user}}
        for name, user in (("live", "test"), ("locked", "stranger"))
    ]
    (tmp_path / "config").write_text(json.dumps(config))
    write(tmp_path / "policy.yaml", {"version": 1, "rules": [rule("coverage", existing="deny")]})
    write(tmp_path / "lab.yaml", node("web"), manifest("default/agent"))
    write(tmp_path / "new.yaml", manifest("default/agent", hostPID=True))
    flags = [
        f"--policy={tmp_path / 'policy.yaml'}",
        f"--kubeconfig={tmp_path / 'config'}",
        "-ojson",
    ]
    flags += ["--cluster=locked", "--cluster=live", f"--cluster=lab={tmp_path / 'lab.yaml'}"]

    for command in (["check", tmp_path / "new.yaml"], ["audit"]):
        result = daemonguard(*command, *flags)
        report = json.loads(result.stdout)
        assert result.exit_code == 1
        verdicts = {each["cluster"]: each["verdict"] for each in report["daemonSets"]}
        assert verdicts == {"live": "deny", "lab": "admit"}
        assert [each["name"] for each in report["clusters"] if each["error"]] == ["locked"]
