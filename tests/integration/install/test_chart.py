import json
import re
from datetime import UTC, datetime

import pytest
import yaml

from tests.support import ROOT
from tests.support.installation import CHART, HOST, MANIFESTS, helm
from webhook import __version__
from webhook.policy.loading import DEFAULT_POLICY
from webhook.tls.certificates import new_authority

STALE = "run `make manifests`"
AUTHORITY = new_authority(datetime.now(UTC))
CA = AUTHORITY.certificate_pem.decode()


def template(*options, check=True, **values):
    return helm("template", "guard", CHART, "-ndaemonguard", *options, values=values, check=check)


def by_name(text):
    objects = filter(None, yaml.safe_load_all(text))
    return {f"{each['kind']}/{each['metadata']['name']}": each for each in objects}


def rendered(*options, **values):
    return by_name(template(*options, **values).stdout)


def volumes(objects):
    pod = objects["Deployment/daemonguard"]["spec"]["template"]["spec"]
    return {volume["name"]: volume for volume in pod["volumes"]}


def test_the_plain_manifests_are_the_chart_with_its_defaults():
    assert by_name((MANIFESTS / "daemonguard.yaml").read_text()) == rendered(), STALE


def test_the_config_map_and_the_package_hold_the_default_policy_to_the_letter():
    policy = (ROOT / "policies/default.yaml").read_text()
    assert rendered()["ConfigMap/daemonguard-policy"]["data"] == {"default.yaml": policy}, STALE
    assert DEFAULT_POLICY.read_text() == policy, STALE


def test_the_chart_passes_lint_and_has_the_version_of_the_package():
    helm("lint", "--strict", CHART)
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == __version__


def test_every_value_is_in_the_schema_and_in_the_guide():
    values = yaml.safe_load((CHART / "values.yaml").read_text())
    schema = json.loads((CHART / "values.schema.json").read_text())["properties"]
    names = set()
    for name, value in values.items():
        is_group = schema[name].get("properties") and value
        names |= {f"{name}.{key}" for key in value} if is_group else {name}
    guide = (ROOT / "docs/reference/chart.md").read_text()
    table = guide.partition("## Values")[2].partition("\n## ")[0]
    first_column = " ".join(re.findall(r"^\| (`.*?) \|", table, re.M))
    assert set(re.findall(r"`(.*?)`", first_column)) == names


@pytest.mark.parametrize(
    "text",
    ["version: 1\n", "\ufeffversion: 1\r\n", "  # {{ .Values }} <é>\n---\nkind: Secret\t \n\n"],
    ids=["plain", "BOM and CRLF", "looks like a template"],
)
def test_a_policy_of_ones_own_arrives_unchanged(tmp_path, text):
    (tmp_path / "policy.yaml").write_bytes(text.encode())
    objects = rendered(f"--set-file=policy.text={tmp_path}/policy.yaml")
    assert objects["ConfigMap/daemonguard-policy"]["data"] == {"policy.yaml": text}


def test_an_existing_config_map_replaces_the_charts():
    objects = rendered(policy={"existingConfigMap": "ours"})
    assert "ConfigMap/daemonguard-policy" not in objects
    assert volumes(objects)["policy"]["configMap"] == {"name": "ours"}


@pytest.mark.parametrize(
    "tls", [{"source": "cert-manager"}, {"source": "secret", "secretName": "own", "caBundle": CA}]
)
def test_only_self_managed_certificates_need_a_right_to_patch_the_registration(tls):
    text = template(tls=tls).stdout
    assert text == template(tls=tls).stdout
    rules = [rule for role in by_name(text).values() for rule in role.get("rules", ())]
    patched = [rule["resourceNames"] for rule in rules if "patch" in rule["verbs"]]
    assert patched == [["daemonguard-deleted"]]
    assert "--cert-secret" not in text


def test_cert_managers_objects_lead_from_a_root_to_the_pod_and_the_registration():
    objects = rendered(tls={"source": "cert-manager"})
    registration = objects["ValidatingWebhookConfiguration/daemonguard"]
    source = registration["metadata"]["annotations"]["cert-manager.io/inject-ca-from"]
    assert source == "daemonguard/daemonguard"
    leaf, authority = (objects[f"Certificate/daemonguard{end}"]["spec"] for end in ("", "-ca"))
    assert leaf["dnsNames"] == [HOST]
    assert volumes(objects)["tls"]["secret"] == {"secretName": leaf["secretName"]}
    issuer, root = (objects[f"Issuer/{each['issuerRef']['name']}"] for each in (leaf, authority))
    assert issuer["spec"] == {"ca": {"secretName": authority["secretName"]}}
    assert root["spec"] == {"selfSigned": {}}


def test_an_issuer_of_ones_own_replaces_the_private_ca():
    issuer = {"name": "corporate", "kind": "ClusterIssuer"}
    objects = rendered(tls={"source": "cert-manager", "issuerRef": issuer})
    assert objects["Certificate/daemonguard"]["spec"]["issuerRef"] == issuer
    assert not [name for name in objects if name.startswith("Issuer/")]


def test_the_operators_objects_hold_the_alerts_and_keep_the_daemon_sets_namespace():
    monitoring = {"podMonitor": True, "prometheusRule": True, "labels": {"release": "main"}}
    objects = rendered(monitoring=monitoring)
    monitor, rule = objects["PodMonitor/daemonguard"], objects["PrometheusRule/daemonguard"]
    assert rule["spec"] == yaml.safe_load((CHART / "files/alerts.yaml").read_text())
    assert monitor["spec"]["podMetricsEndpoints"] == [{"port": "metrics", "honorLabels": True}]
    assert {each["metadata"]["labels"]["release"] for each in (monitor, rule)} == {"main"}


def test_alerts_whose_series_have_no_namespace_get_the_releases():
    objects = rendered("--namespace=platform", monitoring={"prometheusRule": True})
    [group] = objects["PrometheusRule/daemonguard"]["spec"]["groups"]
    namespaces = {rule["labels"]["namespace"] for rule in group["rules"]}
    assert namespaces == {'{{ or $labels.namespace "platform" }}'}


@pytest.mark.parametrize("others", [None, [], [{"ipBlock": {"cidr": "192.0.2.0/28"}}]])
def test_konnectivity_agents_may_reach_the_webhooks_port_only_from_kube_system(others):
    values = {"enabled": True, "konnectivity": True, "webhookFrom": others}
    policy = rendered(networkPolicy=values)["NetworkPolicy/daemonguard"]
    system = {"matchLabels": {"kubernetes.io/metadata.name": "kube-system"}}
    agents = [
        {"namespaceSelector": system, "podSelector": {"matchLabels": {key: "konnectivity-agent"}}}
        for key in ("k8s-app", "app")
    ]
    assert policy["spec"]["ingress"] == [
        {"ports": [{"port": 8443}], "from": [*(others or []), *agents]},
        {"ports": [{"port": 9090}]},
    ]


def test_another_namespace_is_used_throughout():
    text = template("--namespace=platform", networkPolicy={"enabled": True}).stdout
    assert set(re.findall(r'namespace: "?(\w+)', text)) == {"platform"}
    assert "--cert-secret=daemonguard-certificates" in text


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"failurepolicy": "Fail"}, "failurepolicy"),
        ({"failurePolicy": "fail"}, "failurePolicy"),
        ({"image": {"repository": "ours"}}, "image"),
        ({"maxStaleness": "1s"}, "maxStaleness"),
        ({"ports": {"webhook": 443}}, "webhook"),
        ({"ports": {"webhook": 9090}}, "must differ"),
        ({"policy": {"text": "version: 1", "existingConfigMap": "ours"}}, "not both"),
        ({"policy": {"text": "version: 1", "useDefault": True}}, "drops your own policy"),
        ({"policy": {"text": "\ufeff# to do\r\n  \n"}}, "holds no policy"),
        ({"tls": {"source": "secret", "secretName": "own"}}, "needs tls.secretName and tls.ca"),
        ({"tls": {"secretName": "own"}}, "need tls.source=secret"),
        ({"tls": {"issuerRef": {"name": "ours"}}}, "needs tls.source=cert-manager"),
        ({"tls": {"source": "cert-manager", "issuerRef": {"kind": "ClusterIssuer"}}}, "issuerRef"),
        ({"tls": {"source": "cert-manager", "issuerRef": {"group": "example.com"}}}, "issuerRef"),
        ({"tls": {"source": "cert-manager", "issuerRef": {"name": ""}}}, "issuerRef"),
        ({"tls": {"clientCA": "certs/ca.crt"}}, "clientCA"),
        ({"tls": {"clientCA": CA + AUTHORITY.key_pem.decode()}}, "must hold no private key"),
    ],
)
def test_bad_values_stop_the_install(values, cause):
    result = template(check=False, **values)
    assert result.returncode != 0
    assert cause in result.stderr


def test_policy_reports_bring_their_flag_and_rights_and_are_off_by_default():
    def seen(objects):
        [container] = objects["Deployment/daemonguard"]["spec"]["template"]["spec"]["containers"]
        rules = objects["ClusterRole/daemonguard"]["rules"]
        return {*container["args"], *(name for rule in rules for name in rule["resources"])}

    on = rendered(policyReports={"enabled": True}, clusterName="prod: 1")
    added = {"--policy-reports", "--cluster-name=prod: 1", "policyreports", "reports"}
    assert seen(on) - seen(rendered()) == added
