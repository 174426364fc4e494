"""`check .` on repositories as people lay them out."""

import json
import re
from pathlib import Path

import pytest

from tests.support.command_line import daemonguard
from tests.support.input_cases import MINIMAL, document_of

NODE = "apiVersion: v1\nkind: Node\nmetadata: {name: a}\n"
POLICY = "version: 1\nrules: [{name: a, check: empty-coverage}]"
CHART = {"chart/Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\n"}
TEMPLATE = "{{- if .Values.on }}\napiVersion: %s\nkind: %s\n%s{{- end }}\n"
PATCH = "apiVersion: apps/v1\nkind: DaemonSet\nmetadata: {name: agent}\nspec: {}\n"
FLUX = """\
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: logs, namespace: flux}
spec:
  chart: {spec: {chart: shipper}}
  values:
    agent: %s
"""
ARGO = """\
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: logs}
spec:
  %s
"""
RELEASES = {
    "flux": FLUX,
    "argo-object": ARGO % "source: {chart: shipper, helm: {valuesObject: {agent: %s}}}",
    "argo-text": ARGO % "sources: [{ref: a}, {path: a/shipper, helm: {values: 'agent: %s'}}]",
}


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save({"nodes": NODE, "policy": POLICY, "new/agent.yaml": MINIMAL, "old/agent.yaml": MINIMAL})


def save(files, folder="."):
    for name, content in files.items():
        (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def check(*words):
    return daemonguard("check", *words, "--snapshot", "nodes", "--policy", "policy")


def judged(*words):
    results = json.loads(check(*words, "-o", "json").stdout)["daemonSets"]
    return [result["name"] for result in results]


UNRELATED = {
    "chart/templates/service.yaml": TEMPLATE % ("v1", "Service", ""),
    "chart/templates/account.yaml": TEMPLATE % ("v1", "ServiceAccount", ""),
    "chart/templates/vpa.yaml": TEMPLATE % ("a.io/v1", "Scaler", "of:\n  kind: DaemonSet\n"),
    "chart/templates/role.yaml": TEMPLATE % ("rbac.authorization.k8s.io/v1", "{{ .kind }}", ""),
    "tsconfig.json": '{\n  "strict": true, // always\n  "noEmit": true\n}',
    "playbook.yml": "- hosts: all\n  vars: {{ a }}\n",
    "ci.yml": "job:\n  <<: *defined-elsewhere\n",
    "latin.yaml": "city: Zürich".encode("latin-1"),
}


@pytest.mark.parametrize("name", UNRELATED)
def test_a_file_that_cannot_be_parsed_matters_only_if_it_is_named(name):
    save(CHART | {name: UNRELATED[name]}, "new")
    in_folder = check("new")
    assert (in_folder.exit_code, name in in_folder.stderr) == (0, False)
    assert check("new", f"new/{name}").exit_code == 2


@pytest.mark.parametrize(
    "content",
    [
        MINIMAL + "\tbroken",
        (MINIMAL + "\tbroken").encode("utf-16"),
        (MINIMAL + "# Zürich").encode("latin-1"),
        "kind: Service\n\ta\n---\nkind: 'LimitRange'\n",
        "kind: List\nitems:\n- kind: DaemonSet\n\ta",
        '{"kind":"DaemonSet", // a\n"spec": {}}',
        '{"nodegroup": {"nodegroupName": "a"',
    ],
    ids=range(7),
)
def test_a_broken_file_that_may_hold_our_kinds_is_an_error(content):
    save({"new/broken.yaml": content})
    result = check("new")
    assert result.exit_code == 2
    assert "broken.yaml" in result.stderr


def test_a_comment_in_json_does_not_hide_the_field_after_it():
    text = json.dumps(document_of(MINIMAL).value)
    selector = '/* only these */ "nodeSelector": {"a": "b"}, "containers"'
    save({"new/agent.yaml": text.replace('"containers"', selector)})
    assert "unknown field /* only these */" in check("new").stderr


def kustomization(patches, **files):
    files = {f"prod/{name}.yaml": text for name, text in files.items()}
    return files | {"prod/kustomization.yaml": f"resources: [..]\n{patches}"}


HELM, KUSTOMIZE = "`helm template RELEASE new/chart -n NAMESPACE`", "`kustomize build new/prod`"


@pytest.mark.parametrize(
    ("files", "renderer"),
    [
        ({"chart/templates/a.yaml": TEMPLATE % ("apps/v1", "DaemonSet", "")}, HELM),
        ({"chart/templates/a/b.yaml": TEMPLATE % ("apps/v1", "{{ .Values.kind }}", "")}, HELM),
        ({"chart/templates/a.yaml": '{{ include "common.daemonset" . }}'}, HELM),
        ({"chart/templates/a.yaml": MINIMAL.replace("agent:1", '"{{ .Values.image }}"')}, HELM),
        ({"prod/a.yaml": MINIMAL.replace("agent:1", "{{ image }}")}, "your template tool"),
        (kustomization("patches: [{path: a.yaml}, {path: b.yaml}]", a=PATCH, b=PATCH), KUSTOMIZE),
        (kustomization("patchesStrategicMerge: [./a.yaml]", a=PATCH), KUSTOMIZE),
        (kustomization("patches: [{path: a.yaml, target: {kind: DaemonSet}}]", a="[]"), KUSTOMIZE),
        (kustomization(f"patches: [{{patch: {json.dumps(PATCH)}}}]"), KUSTOMIZE),
        (
            kustomization(
                "patches: [{path: a.yaml, target: {kind: HelmRelease}}]",
                a="- {op: remove, path: /spec/values/tolerations}",
            ),
            KUSTOMIZE,
        ),
        (
            {
                "prod/a.yaml": "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\n"
                "metadata: {name: a}\nspec: {patches: [{target: {kind: DaemonSet}}]}"
            },
            "`flux build kustomization a ",
        ),
    ],
    ids=range(11),
)
def test_what_must_be_rendered_is_listed_once_and_never_passes(files, renderer):
    save(CHART | files, "new")
    save(CHART | files, "old")

    result = check("new", "--old", "old")

    assert result.exit_code == 2
    assert result.stderr.count("not rendered, so not judged") == result.stderr.count(renderer) == 1
    assert "default/agent: admitted" in result.stdout
    assert check("new", "--old", "old", "--exclude=prod", "--exclude=chart/").exit_code == 0
    named = re.findall(r"new/(\S+?\.yaml)", result.stderr)
    assert check("new", *(f"--exclude={file}" for file in named)).exit_code == 0


def test_patches_of_other_kinds_and_a_charts_plain_manifests_need_no_rendering():
    patches = "patches: [{path: a.yaml}, {path: b.yaml, target: {kind: Deployment}}]"
    save(kustomization(patches, a=PATCH.replace("DaemonSet", "Deployment"), b=PATCH), "new")
    save(CHART | {"chart/templates/a.yaml": MINIMAL.replace("agent", "plain")}, "new")
    assert (check("new").exit_code, judged("new")) == (0, ["agent", "plain"])


@pytest.mark.parametrize("glob", ["legacy", "./new/legacy/", "**/legacy/**", "b.*", "legacy/*.yml"])
def test_exclude_leaves_out_files_and_folders(glob):
    save({"new/legacy/b.yml": MINIMAL.replace("agent", "b")})
    assert judged("new") == ["agent", "b"]
    assert judged("new", "--exclude", glob, "--exclude", "") == ["agent"]


def test_a_linked_folder_is_read_once():
    save({"shared/b.yaml": MINIMAL.replace("agent", "b")})
    links = {"shared": "../shared", "twice": "../shared", "up": "..", "here": "."}
    for link, target in links.items():
        Path("new", link).symlink_to(target)
    assert judged("new") == ["agent", "b"]


@pytest.mark.parametrize(
    "paths", ["new/agent.yaml ./new/agent.yaml", "new new/agent.yaml", "new/agent.yaml new ./new"]
)
def test_a_file_that_is_given_twice_is_judged_once(paths):
    assert judged(*paths.split()) == ["agent"]


@pytest.mark.parametrize("again", ["new/prod", "new/prod/kustomization.yaml"])
def test_a_patch_that_is_reached_twice_is_listed_once(again):
    save(kustomization("patches: [{path: a.yaml}]", a=PATCH), "new")
    assert check("new", again).stderr.count("new/prod/a.yaml") == 1


def change_release(release, before, after):
    save({"old/logs.yaml": release % before, "new/logs.yaml": release % after})


@pytest.mark.parametrize("release", RELEASES.values(), ids=RELEASES)
@pytest.mark.parametrize(
    ("before", "after", "key"),
    [
        ("{nodeSelector: {os: linux}}", "{nodeSelector: {os: linxu}}", "agent.nodeSelector"),
        ("{tolerations: [{key: a}]}", "{}", "agent.tolerations"),
        ("{}", "[{linuxNodeSelector: {a: b}}]", "agent[0].linuxNodeSelector"),
    ],
)
def test_changed_placement_in_a_releases_values_is_never_green(release, before, after, key):
    change_release(release, before, after)

    result = check("new", "--old", "old", "-o", "markdown")

    assert result.exit_code == 2
    assert f"logs changes {key}, which was not judged" in result.stderr
    assert "helm template logs CHART" in result.stdout
    assert check("new").exit_code == 0


@pytest.mark.parametrize("release", RELEASES.values(), ids=RELEASES)
def test_other_values_may_change(release):
    values = "{tag: %s, sessionAffinity: %s, a.io/affinity: %s, nodeSelector: {%s}}"
    change_release(release, values % (1, 1, 1, "a: b, c: d"), values % (2, 2, 2, "c: d, a: b"))
    assert check("new", "--old", "old").exit_code == 0


def test_an_overlays_patch_belongs_to_the_release_of_its_base():
    base = (FLUX % "{}").replace("spec:\n", "spec:\n  releaseName: custom\n")
    save({"old/base.yaml": base, "new/base.yaml": base})
    patch = FLUX.replace(", namespace: flux", "").replace("  chart: {spec: {chart: shipper}}\n", "")
    change_release(patch, "{nodeSelector: {a: b}}", "{nodeSelector: {a: c}}")
    told = check("new", "--old", "old").stderr
    assert "new/logs.yaml:6: warning: HelmRelease flux/logs changes" in told
    assert "helm template custom CHART -n flux" in told


def test_an_applications_parameters_are_values_too():
    source = "source: {chart: a, helm: {parameters: [{name: nodeSelector.os, value: %s}]}}"
    change_release(ARGO % source, "linux", "linxu")
    assert "changes nodeSelector.os" in check("new", "--old", "old").stderr


@pytest.mark.parametrize("release", RELEASES.values(), ids=RELEASES)
@pytest.mark.parametrize(
    ("chart", "labels", "status"),
    [
        ("other", "app.kubernetes.io/instance: logs", 0),
        ("shipper", "", 0),
        ("", "release: logs, heritage: Helm", 0),
        ("shipper", "app.kubernetes.io/instance: another", 2),
        ("other", "", 2),
        ("", "app.kubernetes.io/instance: logs", 2),
    ],
)
def test_any_rendered_object_of_that_release_settles_it(release, chart, labels, status):
    change_release(release, "{}", "{nodeSelector: {a: b}}")
    source = f"# Source: {chart}/templates/a.yaml\n" if chart else ""
    service = f"apiVersion: v1\nkind: Service\nmetadata: {{name: a, labels: {{{labels}}}}}"
    save({"new/rendered.yaml": f"---\n{source}{service}"})
    assert check("new", "--old", "old").exit_code == status


def save_namesakes(folder, **selectors):
    for namespace, selector in selectors.items():
        release = FLUX.replace("namespace: flux", f"namespace: {namespace}")
        save({f"{folder}/{namespace}.yaml": release % f"{{nodeSelector: {{os: {selector}}}}}"})


def test_two_releases_of_one_name_cannot_swap_their_values_unseen():
    save_namesakes("old", east="linux", west="windows")
    save_namesakes("new", east="windows", west="linux")
    result = check("new", "--old", "old")
    assert result.exit_code == 2
    assert re.findall(r"HelmRelease (\S+) changes", result.stderr) == ["east/logs", "west/logs"]


@pytest.mark.parametrize("labels", ["app.kubernetes.io/instance: logs", ""])
@pytest.mark.parametrize(("namespace", "status"), [("west", 0), ("east", 2), ("null", 2)])
def test_the_output_of_a_namesake_settles_nothing(labels, namespace, status):
    save_namesakes("old", east="linux", west="linux")
    save_namesakes("new", east="linux", west="linxu")
    metadata = f"metadata: {{name: a, namespace: {namespace}, labels: {{{labels}}}}}"
    service = f"# Source: shipper/templates/a.yaml\napiVersion: v1\nkind: Service\n{metadata}"
    save({"new/rendered.yaml": service})
    assert check("new", "--old", "old").exit_code == status


def test_a_base_is_neither_judged_nor_fixed_without_the_patches_of_its_overlay():
    base = MINIMAL.replace("agent", "based")
    files = {
        "base/agent.yaml": base,
        "base/kustomization.yaml": "resources: [agent.yaml, ., 'https://example.com/a.yaml']",
        "prod/kustomization.yaml": "resources: [../base]\npatches: [{path: a.yaml}]",
        "prod/a.yaml": PATCH,
    }
    save(files, "new")
    assert judged("new") == ["agent"]
    assert "(nor new/base/agent.yaml)" in check("new").stderr
    assert judged("new", "--exclude=prod") == ["agent", "based"]
