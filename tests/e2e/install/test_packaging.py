"""The package as users get it. pip needs its index for these.

No image is built: the steps of the Dockerfile's first stage run in an empty folder instead.
"""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement

from tests.support import ROOT
from tests.support.installation import daemon_set
from tests.support.server import Server
from webhook import __version__
from webhook.cli.main import COMMANDS

PREFIX = "/opt/daemonguard"
NODE = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "only"}}
NOWHERE = "version: 1\nrules: [{name: ours, check: forbidden-nodes, nodes: all}]\n"


def run(*command, cwd):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    # Compiling every dependency would take longer than all the rest.
    env = os.environ | {"PATH": path, "PIP_COMPILE": "false"}
    result = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def copy(source, target):
    if source.is_dir():
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(source, target, ignore=ignored, dirs_exist_ok=True)
    else:
        shutil.copy(source, target)


@pytest.fixture(scope="module")
def context(tmp_path_factory):
    """What .dockerignore lets through."""
    folder = tmp_path_factory.mktemp("context")
    for line in (ROOT / ".dockerignore").read_text().splitlines():
        if line.startswith("!"):
            copy(ROOT / line[1:], folder / line[1:])
    return folder


@pytest.fixture(scope="module")
def image(context, tmp_path_factory):
    """The folder that the last stage copies."""
    workdir, prefix = tmp_path_factory.mktemp("src"), tmp_path_factory.mktemp("daemonguard")
    _, build, final = (ROOT / "Dockerfile").read_text().replace("\\\n", "").split("FROM ")
    for line in build.splitlines():
        instruction, _, rest = line.partition(" ")
        if instruction == "COPY":
            source, target = rest.split()
            copy(context / source, workdir / target)
        elif instruction == "RUN":
            run("sh", "-c", rest.replace(PREFIX, str(prefix)), cwd=workdir)
    assert f"COPY --from=build {PREFIX} {PREFIX}" in final
    shutil.rmtree(workdir)
    return prefix


def assert_runs_outside_the_checkout(prefix, folder):
    def daemonguard(*arguments):
        return run(prefix / "bin/daemonguard", *arguments, cwd=folder)

    where = run(prefix / "bin/python", "-c", "import webhook; print(webhook.__file__)", cwd=folder)
    assert where.startswith(str(prefix))
    assert __version__ in daemonguard("--version")
    assert set(COMMANDS) <= set(daemonguard("--help").split())
    assert "dropped-nodes" in daemonguard("list-checks")

    # The default policy and the HTML report are files of the package that are not Python.
    (folder / "cluster.yaml").write_text(yaml.safe_dump_all([NODE, daemon_set("agent")]))
    page = daemonguard("audit", "--snapshot=cluster.yaml", "-ohtml")
    assert "agent" in page


def test_the_pins_satisfy_the_package():
    lines = (ROOT / "requirements.txt").read_text().splitlines()
    pins = dict(line.split("==") for line in lines if not line.startswith("#"))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for wanted in map(Requirement, project["dependencies"]):
        assert pins.get(wanted.name, "0") in wanted.specifier, "run `make requirements`"


def test_what_the_dockerfile_installs_serves_a_review(image, tmp_path):
    assert_runs_outside_the_checkout(image, tmp_path)
    snapshot = f"--snapshot={tmp_path}/cluster.yaml"
    with InstalledServer(image, tmp_path, NOWHERE, snapshot) as server:
        # Creating the snapshot's own again would be a replacement, which only warns.
        assert "rule ours" in server.review(daemon_set("new"))["status"]["message"]


def test_it_installs_from_a_wheel(image, context, tmp_path):
    pip = image / "bin/pip"
    run(pip, "wheel", "--no-deps", context, cwd=tmp_path)
    wheel = f"daemonguard-{__version__}-py3-none-any.whl"
    run(pip, "install", "--force-reinstall", "--no-deps", wheel, cwd=tmp_path)
    assert_runs_outside_the_checkout(image, tmp_path)


def test_it_installs_from_a_git_url(image, context, tmp_path):
    repository = tmp_path / "repository"
    copy(context, repository)
    copy(ROOT / ".gitignore", repository)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    for arguments in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "All"]):
        run("git", *arguments, cwd=repository)
    url = f"git+{repository.as_uri()}"
    run(image / "bin/pip", "install", "--force-reinstall", "--no-deps", url, cwd=tmp_path)
    assert_runs_outside_the_checkout(image, tmp_path)


class InstalledServer(Server):
    def __init__(self, prefix, *arguments):
        super().__init__(*arguments)
        self._command[: self._command.index("serve")] = [prefix / "bin/daemonguard"]
