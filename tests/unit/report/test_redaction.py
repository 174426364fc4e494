"""What a reader who may not list nodes is told."""

from dataclasses import replace

import pytest

from tests.support.judging import (
    OS,
    containers,
    exists,
    finished,
    manifest,
    node,
    policy,
    rule,
    verdict,
)
from webhook.common.private_text import private
from webhook.kube.daemonset import DaemonSet
from webhook.placement.notes import Detail
from webhook.policy.change import Requester
from webhook.report.admission import denial_message, warning_lines
from webhook.report.redaction import redacted

HOSTNAME, POOL = "kubernetes.io/hostname", "karpenter.sh/nodepool"
SECRETS = ("alpha", "omega", "acmebank", "rival", "vault", "4711", "hushed")
FLEET = [
    node("alpha", {HOSTNAME: "alpha", "customer": "acmebank", "tier": "4711", POOL: "vault"}),
    node("omega", {HOSTNAME: "omega", "customer": "rival"}, "gpu=yes:NoSchedule"),
]
PORT = containers(ports=[{"containerPort": 80, "hostPort": 80}], resources={"requests": {"cpu": 1}})
NEIGHBOUR = manifest("hushed/agent", containers=PORT)
EVERYTHING = policy(
    rule("coverage"),
    rule("coverage", name="each-customer", per="customer", min=1),
    rule("coverage", name="each-tier", per="tier", min=1),
    rule("empty-coverage"),
    rule("ineffective-placement"),
    rule("blocked-nodes"),
    rule("daemon-overhead", max="10%"),
    rule("one-per-node"),
    rule("dropped-nodes"),
)


def told(rules, new, old=None, fleet=FLEET):
    """The whole text, and the one for a reader with no rights."""
    judged = verdict(rules, fleet, new, old, others=[NEIGHBOUR], requester=Requester("me"))
    result = finished(judged)
    versions = result, redacted(result, old and DaemonSet.model_validate(old))
    return ["\n".join([denial_message(shown), *warning_lines(shown)]) for shown in versions]


@pytest.mark.parametrize("old", [None, manifest(tolerations=[exists(None)])])
@pytest.mark.parametrize(
    "pod",
    [
        {},
        {"nodeSelector": {"customer": "x"}},
        {"nodeSelector": {"customer": "acmebenk"}},
        {"nodeSelector": {"custommer": "acmebenk"}},
        {"nodeSelector": {"tier": "x"}},
        {"nodeSelector": {HOSTNAME: "alphe"}},
        {"nodeSelector": {POOL: "x"}},
        {"containers": PORT},
    ],
)
def test_no_name_value_pool_or_neighbour_is_shown(pod, old):
    whole, public = told(EVERYTHING, manifest(**pod), old)
    assert any(secret in whole for secret in SECRETS)
    assert [secret for secret in SECRETS if secret in public] == []


def test_everyone_gets_the_counts_the_taints_and_their_fix():
    whole, public = told(rule("coverage"), manifest())
    assert public == whole.replace(" (omega)", "")
    assert "1 missed: untolerated taint gpu=yes:NoSchedule\nfix: " in public


def test_the_platform_and_the_readers_own_words_are_no_secret():
    _, public = told(rule("coverage"), manifest(nodeSelector={OS: "Linux"}))
    assert "did you mean linux?" in public
    assert f"{OS}: linux" in public
    _, public = told(rule("coverage"), manifest(nodeSelector={"customer": "rival"}))
    assert "nodeSelector customer=rival does not match" in public


def test_a_fix_with_a_value_from_the_nodes_is_withheld_but_not_one_from_the_old_version():
    typo, right = (manifest(nodeSelector={"customer": name}) for name in ("acmebenk", "acmebank"))
    whole, public = told(rule("empty-coverage", action="deny"), typo)
    assert "customer: acmebank" in whole
    assert "no fix: it names nodes or their labels" in public
    _, public = told(rule("dropped-nodes"), typo, right)
    assert "customer: acmebank" in public


def test_a_hidden_correction_still_keeps_back_the_command_that_forces_a_typo():
    _, public = told(
        rule("dropped-nodes"), manifest(nodeSelector={"customer": "acmebenk"}), manifest()
    )
    assert "if that is no typo" in public
    assert "kubectl" not in public


def test_a_name_that_is_a_taints_value_is_hidden_and_confirm_drop_stands_in():
    fleet = [node("web"), node("omega", {}, "repair=omega:NoSchedule")]
    whole, public = told(
        rule("dropped-nodes"), manifest(), manifest(tolerations=[exists(None)]), fleet
    )
    assert "daemonguard/leaves" in whole
    assert "omega" not in public
    assert "repair=<hidden>:NoSchedule" in public
    assert "daemonguard/confirm-drop" in public


def test_another_namespaces_object_is_hidden_in_any_message():
    result = finished(verdict(rule("coverage"), FLEET, manifest()))
    lines = ["it is hushed/agent", "team/other is fine"]
    finding = replace(result.findings[0], details=list(map(Detail, lines)))
    (public,) = redacted(replace(result, findings=[finding])).findings
    assert list(map(str, public.details)) == ["it is <hidden>", "team/other is fine"]


def test_marks_in_a_users_own_text_uncover_nothing():
    marked = private("acmebank")
    for cut in range(len(marked)):
        written = marked[:cut].replace("acmebank", "x")
        assert "acmebank" not in Detail(f"{written} {marked} {written[::-1]}").public_line


def test_a_set_keeps_its_name_though_a_label_has_it_too():
    rules = policy(rule("coverage", nodes="rival"), nodeSets={"rival": "customer=rival"})
    whole, public = told(rules, manifest())
    assert public.splitlines()[0] == whole.splitlines()[0]
