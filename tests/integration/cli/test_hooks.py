"""The pre-commit hook's own command, and shell completion."""

import shlex
import shutil
import subprocess
import sys

import pytest
from click.shell_completion import ShellComplete

from tests.support import ROOT
from webhook.cli.main import main
from webhook.inputs.files.documents import read_documents


def hook(folder, *arguments):
    [hooks] = read_documents(str(ROOT / ".pre-commit-hooks.yaml"))
    _python, *entry = shlex.split(hooks.value[0]["entry"])
    policy = f"--policy={ROOT / 'policies/default.yaml'}"
    command = [sys.executable, *entry, policy, "--snapshot=fleet.yaml", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=60)


@pytest.fixture
def repository(tmp_path):
    incomplete = "---\napiVersion: apps/v1\nkind: DaemonSet\nmetadata: {name: a}\n"
    incomplete += "spec: {template: {spec: {}}}\n"
    (tmp_path / "fleet.yaml").write_text((ROOT / "examples/fleet.yaml").read_text() + incomplete)
    (tmp_path / "site.yml").write_text("a: !!python/name:b\na: {{ c }}\n")
    (tmp_path / "webhook").mkdir()
    (tmp_path / "webhook/__init__.py").write_text("raise SystemExit(9)")
    shutil.copy(ROOT / "examples/daemonsets/node-exporter-gaps.yaml", tmp_path / "gaps.yaml")
    return tmp_path


def test_the_hook_passes_over_other_yaml_and_its_own_snapshot(repository):
    result = hook(repository, "site.yml", "fleet.yaml")
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_the_hook_passes_over_a_charts_template_of_a_service_account(repository):
    template = "{{- if .Values.create }}\napiVersion: v1\nkind: ServiceAccount\n{{- end }}\n"
    (repository / "account.yaml").write_text(template)
    result = hook(repository, "account.yaml")
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_the_hook_passes_over_a_kustomize_patch_but_not_its_base_or_a_stray_part(repository):
    part = "apiVersion: apps/v1\nkind: DaemonSet\nmetadata: {name: node-exporter}\n"
    (repository / "prod").mkdir()
    for name in ("prod/patch.yaml", "prod/stray.yaml"):
        (repository / name).write_text(part)
    kustomization = "resources: [gaps.yaml]\npatches: [{path: prod/patch.yaml}]\n"
    (repository / "kustomization.yaml").write_text(kustomization)
    result = hook(repository, "prod/patch.yaml", "kustomization.yaml")
    assert result.returncode == 0
    assert result.stderr == "prod/patch.yaml: note: not judged: a kustomize patch\n"

    result = hook(repository, "prod/stray.yaml", "gaps.yaml")
    assert result.stdout.startswith("gaps.yaml:")
    assert result.stderr.startswith("prod/stray.yaml:1: error: ")


def test_the_hook_stops_a_denied_manifest(repository):
    result = hook(repository, "site.yml", "gaps.yaml")
    assert result.returncode == 1
    assert result.stdout.startswith("gaps.yaml:")


@pytest.mark.parametrize("argument", ["--no-such-option", "no-such-file.yaml"])
def test_the_hook_reports_misuse_without_a_traceback(repository, argument):
    result = hook(repository, argument, "gaps.yaml")
    assert result.returncode == 2
    assert argument in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize(
    ("words", "typed", "offered"),
    [
        ([], "li", ("plain", "list-checks")),
        (["list-checks"], "cov", ("plain", "coverage")),
        (["check", "-o"], "s", ("plain", "sarif")),
        (["check", "--policy"], "pol", ("file", "pol")),
        (["test"], "pol", ("file", "pol")),
    ],
)
def test_completion_offers_commands_checks_choices_and_files(words, typed, offered):
    shell = ShellComplete(main, {}, "daemonguard", "_DAEMONGUARD_COMPLETE")
    assert [(item.type, item.value) for item in shell.get_completions(words, typed)] == [offered]


def test_a_fault_in_the_hook_exits_with_2_and_no_traceback(repository):
    (repository / "loop.yaml").symlink_to("loop.yaml")
    result = hook(repository, "loop.yaml")
    assert result.returncode == 2
    assert len(result.stderr.splitlines()) == 1
