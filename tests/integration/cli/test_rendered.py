"""What real helm and kustomize render is traced to the file that its author edits."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support import programs
from tests.support.command_line import daemonguard
from tests.support.judging import exists, manifest, node, rule, write

TRACED = {"buildMetadata": ["originAnnotations"]}


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(Path("fleet.yaml"), node("web"))
    write(Path("policy.yaml"), {"version": 1, "rules": [rule("blanket-toleration")]})


def put(path, *documents):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    write(Path(path), *documents)


def blanket(name="team/agent"):
    return manifest(name, tolerations=[exists(None)])


def chart(folder, name, *daemon_sets, **fields):
    put(f"{folder}/Chart.yaml", {"apiVersion": "v2", "name": name, "version": "1.0.0", **fields})
    put(f"{folder}/templates/all.yaml", *daemon_sets)


def rendered(program, *arguments):
    command = [programs.require(program), *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stdout


def check(text, output="text", path="-"):
    flags = "--policy=policy.yaml", "--snapshot=fleet.yaml", "-o", output
    return daemonguard("check", path, *flags, stdin=text)


def places(text, path="-"):
    entries = json.loads(check(text, "json", path).stdout)["daemonSets"]
    return {it["name"]: (it["findings"][0]["file"], it["findings"][0]["line"]) for it in entries}


def test_a_chart_and_a_subchart_whose_folders_have_other_names():
    dependency = {"name": "logs", "alias": "shipper", "version": "1.0.0"}
    chart("deploy/chart", "stack", blanket("team/a"), blanket("team/b"), dependencies=[dependency])
    chart("deploy/chart/charts/third", "logs", blanket("team/c"))
    text = rendered("helm", "template", "deploy/chart")
    template = "deploy/chart/templates/all.yaml"
    expected = {
        "a": (template, None),
        "b": (template, None),
        "c": ("deploy/chart/charts/third/templates/all.yaml", None),
    }
    windows, accented = text.replace("\n", "\r\n").encode("utf-16"), f"a: {'é😀' * 99}\n{text}"
    for variant in (text, windows, accented, text.replace("\n", "\r")):
        assert places(variant) == expected
    for output in ("text", "markdown", "sarif", "github", "gitlab"):
        shown = check(text, output).stdout
        assert template in shown
        assert "stdin" not in shown


def test_a_chart_that_is_elsewhere_or_ambiguous_is_named_as_helm_names_it():
    chart("one", "stack", blanket())
    chart("two", "stack", blanket())
    text = rendered("helm", "template", "two")
    assert places(text) == {"agent": ("stack/templates/all.yaml", None)}
    Path("copied.yaml").write_text(text)
    assert places(None, "copied.yaml")["agent"][0] == "copied.yaml"
    shutil.rmtree("one")
    assert places(None, "copied.yaml")["agent"][0] == "two/templates/all.yaml"


def test_a_source_holds_for_its_own_document_and_for_errors_too():
    chart("chart", "stack", manifest(nodeSelector={"ssd": True}))
    text = f"{rendered('helm', 'template', 'chart')}---\n{json.dumps(blanket('team/plain'))}"
    result = check(text)
    assert result.stderr.startswith("chart/templates/all.yaml: error: spec.template.spec.nodeSel")
    assert result.stdout.startswith("<stdin>:")


def test_an_overlay_points_at_the_line_in_its_base_unless_a_patch_set_it():
    put(
        "apps/base/all.yaml",
        blanket("team/first"),
        manifest("team/second", tolerations=[exists("a")]),
    )
    put("apps/base/kustomization.yaml", {"resources": ["all.yaml"]})
    remove = [{"op": "remove", "path": "/spec/template/spec/tolerations/0/key"}]
    patch = {"target": {"name": "second"}, "patch": json.dumps(remove)}
    overlay = {"resources": ["../../base"], "namePrefix": "prod-", "patches": [patch]}
    put("apps/overlays/prod/kustomization.yaml", overlay | TRACED)
    lines = Path("apps/base/all.yaml").read_text().splitlines()
    assert places(rendered("kubectl", "kustomize", "apps/overlays/prod")) == {
        "prod-first": ("apps/base/all.yaml", lines.index("      - operator: Exists") + 1),
        "prod-second": ("apps/base/all.yaml", lines.index("    spec:", lines.index("---")) + 1),
    }


def test_a_new_image_or_a_shifted_list_keeps_the_line_in_the_base():
    raw = manifest(tolerations=[exists(None)], nodeSelector={"disk": "ssd"})
    image = raw["spec"]["template"]["spec"]["containers"][0]["image"]
    put("base/all.yaml", raw)
    put("base/kustomization.yaml", {"resources": ["all.yaml"]})
    add = [{"op": "add", "path": "/spec/template/spec/tolerations/0", "value": exists("a")}]
    patch = {"target": {"name": "agent"}, "patch": json.dumps(add)}
    images = [{"name": image.partition(":")[0], "newTag": "new"}]
    overlay = {"resources": ["../base"], "images": images, "patches": [patch]}
    put("prod/kustomization.yaml", overlay | TRACED)
    put("policy.yaml", {"version": 1, "rules": [rule("blanket-toleration"), rule("coverage")]})
    text, lines = (
        rendered("kubectl", "kustomize", "prod"),
        Path("base/all.yaml").read_text().split("\n"),
    )
    assert ":new" in text
    findings = json.loads(check(text, "json").stdout)["daemonSets"][0]["findings"]
    assert [lines[it["line"] - 1].strip() for it in findings] == ["- operator: Exists", "spec:"]


def test_files_of_one_name_are_told_apart_by_their_objects():
    for name in ("logs", "metrics"):
        put(f"{name}/daemonset.yaml", blanket(f"team/{name}"))
        put(f"{name}/kustomization.yaml", {"resources": ["daemonset.yaml"]} | TRACED)
    text = rendered("kubectl", "kustomize", "metrics")
    assert places(text)["metrics"][0] == "metrics/daemonset.yaml"


@pytest.mark.parametrize(
    ("origin", "file"),
    [
        ("path: all.yaml\nrepo: https://example.com/r", "https://example.com/r//all.yaml"),
        ("configuredIn: ../app/kustomization.yaml", "app/kustomization.yaml"),
        ("path: [", "<stdin>"),
        ("path: 1", "<stdin>"),
    ],
)
def test_other_origins(origin, file):
    put("app/all.yaml", blanket())
    put("app/kustomization.yaml", {"resources": ["all.yaml"]})
    raw = blanket()
    raw["metadata"]["annotations"] = {"config.kubernetes.io/origin": origin}
    assert places(json.dumps(raw))["agent"][0] == file
