import pytest

from webhook.common.errors import InputError
from webhook.policy.loading import load_policy

RULE = "rules:\n  - name: a\n    check: coverage\n"


@pytest.mark.parametrize(
    ("body", "line", "words"),
    [
        ("rule: []", 2, "did you mean rules?"),
        ("rules: []", 2, "must not be empty"),
        ("rules:\n  - name: a\n    check: coverge", 4, "did you mean coverage?"),
        ("rules:\n  - name: a\n    chek: coverage", 4, "did you mean check?"),
        ("rules:\n  - name: a", 3, "needs a check"),
        ("rules:\n  - check: coverage", 3, "name is required"),
        ("rules:\n  - coverage", 3, "expected a mapping"),
        ("rules:\n  - name: a\n    check: only-nodes", 3, "nodes is required"),
        ("rules:\n  - name: a\n    check: [coverage]", 4, "no check called"),
        ("rules:\n  - name: a\n    check:", 4, "the check is left empty"),
        (RULE + "    node: linux", 5, "did you mean nodes?"),
        (RULE + "    nodes: linx", 5, "did you mean linux?"),
        (RULE + "    nodes: pool=gpu", 5, "no node set called pool=gpu"),
        (RULE + "    action: Deny", 5, "did you mean deny?"),
        (RULE + "    action:", 5, "no value"),
        (RULE + "    min:", 5, "no value"),
        (RULE + "    min: 101%", 5, "up to 100%"),
        (RULE + "    min: 0.9", 5, "expected a count"),
        (RULE + "    min: true", 5, "expected a count"),
        (RULE + "    min: -1", 5, "expected a count"),
        (RULE + "    min: 3\n    max: 2", 3, "min 3 is above max 2"),
        (RULE + "    min: 3\n    exactly: 3", 3, "not both"),
        (RULE + "    for: []", 5, "must not be empty"),
        (RULE + "    for: [monitoring]", 5, "namespace/name"),
        (RULE + "    for: monitoring/*", 5, "expected a list"),
        (RULE + "    min: 1\n    min: 2", 6, "min"),
        (RULE + "  - name: a\n    check: coverage", 5, "given twice"),
        ("rules:\n  - name: a\n    check: required-toleration\n    taints: [a]", 5, "an effect"),
        (
            "rules:\n  - name: a\n    check: ineffective-placement\n    ignore: [emty-term]",
            5,
            "mean",
        ),
        ("nodeSets:\n  gpu: ''\n" + RULE, 3, "empty"),
        ("nodeSets:\n  gpu: {a: b}\n" + RULE, 3, "expected text"),
        ("nodeSets:\n  gpu:\n    - a=b\n    - a in b\n" + RULE, 5, "cannot read the selector"),
        ("nodeSets:\n  all: a=b\n" + RULE, 3, "cannot be redefined"),
        ("pools:\n  p:\n    labels: {gpu: true}\n" + RULE, 4, 'write "true"'),
        ("temporaryTaints: ['a:NoSchedule']\n" + RULE, 2, "no value or effect"),
        (RULE + "exemptions:\n  - for: [a/b]", 6, "reason is required"),
        (RULE + "exemptions:\n  - reason: x", 6, "for is required"),
        (RULE + "exemptions:\n  - {for: [a/b], reason: x, rules: [b]}", 6, "no rule called b"),
        (RULE + "exemptions:\n  - {for: [a/b], reason: x, expires: 2027-02-30}", 6, "calendar"),
        (RULE + "exemptions:\n  - for: [a/b]\n    reason: x\n    expires:", 8, "no value"),
    ],
)
def test_a_mistake_is_refused_with_its_line_and_cause(tmp_path, body, line, words):
    path = tmp_path / "policy.yaml"
    path.write_text(f"version: 1\n{body}\n")
    with pytest.raises(InputError) as caught:
        load_policy(path)
    assert caught.value.location == (str(path), line)
    assert words in caught.value.cause


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "no rules"),
        (RULE, "version is required"),
        (f"version: 2\n{RULE}", "reads version 1, not 2"),
        (f"version: true\n{RULE}", "reads version 1"),
        (
            "apiVersion: apps/v1\nkind: DaemonSet",
            "a Kubernetes DaemonSet, not a daemonguard policy",
        ),
        ("- a", "expected a mapping"),
    ],
)
def test_what_is_no_policy_is_refused(tmp_path, text, words):
    (tmp_path / "policy.yaml").write_text(text)
    with pytest.raises(InputError, match=words):
        load_policy(tmp_path / "policy.yaml")


def test_a_folder_is_its_yaml_files_in_name_order_and_nothing_below(tmp_path):
    (tmp_path / "tests").mkdir()
    for name in ("tests/c.yaml", ".hidden.yaml", "notes.md"):
        (tmp_path / name).write_text("not: a policy")
    (tmp_path / "b.yml").write_text("version: 1\nnodeSets: {gpu: gpu}\n" + RULE)
    (tmp_path / "a.yaml").write_text("version: 1\nrules: [{name: z, check: coverage, nodes: gpu}]")
    assert [rule.summary.citation for rule in load_policy(tmp_path).rules] == [
        "a.yaml:2",
        "b.yml:4",
    ]


@pytest.mark.parametrize("twice", ["whenUnchecked: warn", "nodeSets: {a: b}", "pools: {a: {}}"])
def test_two_files_cannot_set_one_thing(tmp_path, twice):
    (tmp_path / "a.yaml").write_text(f"version: 1\n{twice}\n{RULE}")
    (tmp_path / "b.yaml").write_text(f"version: 1\n{twice}\n")
    with pytest.raises(InputError, match=r"b\.yaml:2: .* given twice; first at .*a\.yaml:2"):
        load_policy(tmp_path)


def test_a_mounted_config_map_is_read_once_under_its_own_names(tmp_path):
    (tmp_path / "..2027").mkdir()
    (tmp_path / "..2027/policy.yaml").write_text(f"version: 1\n{RULE}")
    (tmp_path / "..data").symlink_to("..2027")
    (tmp_path / "policy.yaml").symlink_to("..data/policy.yaml")
    (rule,) = load_policy(tmp_path).rules
    assert rule.location == (str(tmp_path / "policy.yaml"), 3)
