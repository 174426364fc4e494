"""Follows a page of the manual as a reader would, and compares what it prints with the page.

- A `console` block is run. `$ ` starts a command, and a final `\\` or `|` continues it. The lines
  below it are its whole output, stdout and stderr together, where `...` stands for any text.
  It must exit with 0, unless it ends in a comment such as `# exits with 1`.
  `$ cd FOLDER` holds for the rest of the page.
- A `yaml` block whose first line is a comment with a file's name is saved as that file.
- Other blocks, `sh` among them, are not run.

tests/integration/test_recipes.py follows every page that lacks NEEDS_CLUSTER. A page that has it
needs a test in tests/e2e, which passes the control plane to `Reader`. A page that has NEEDS_TOOLS
gets helm and kubectl, and one that has NEEDS_HELMFILE gets helmfile.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from tests.support import ROOT, programs

DOCS = ROOT / "docs"
NEEDS_CLUSTER = "<!-- needs a cluster -->"
NEEDS_TOOLS = "<!-- needs helm and kubectl -->"
NEEDS_HELMFILE = "<!-- needs helmfile -->"


class File(NamedTuple):
    name: str
    text: str


class Command(NamedTuple):
    text: str
    output: str
    status: int


def blocks(page):
    """The language and the text of each fenced block."""
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def steps(page):
    for language, text in blocks(page):
        if language == "yaml" and (named := re.match(r"# ([\w./-]+\.ya?ml)\n", text)):
            yield File(named[1], text)
        elif language == "console":
            before, *parts = re.split(r"^\$ ((?:.*[\\|]\n)*.*)\n", text, flags=re.MULTILINE)
            assert not before, f"{page.name}: a console block starts with `$ `"
            for command, output in zip(parts[::2], parts[1::2], strict=True):
                status = re.search(r"# exits with (\d+)$", command)
                yield Command(command, output, int(status[1]) if status else 0)


def shows(shown, printed):
    """Whether `printed` is the text `shown`. A line of only `...` is any number of lines."""
    pattern = "".join(
        r"(?:.*\n)*?"
        if line.strip() == "..."
        else ".*".join(map(re.escape, line.rstrip().split("..."))) + r" *\n"
        for line in shown.strip("\n").splitlines()
    )
    printed = printed.strip("\n")
    return re.fullmatch(pattern, printed and printed + "\n") is not None


def _tool_folders():
    return [str(programs.require(name).parent) for name in ("kubectl", "helm")]


class Reader:
    """A shell in a copy of the repository's examples, policies and manifests."""

    def __init__(self, folder, plane=None):
        self.folder = folder
        for name in ("examples", "policies", "manifests"):
            shutil.copytree(ROOT / name, folder / name)
        path = [Path(sys.executable).parent]
        self._env = dict(os.environ)
        if plane:
            path += _tool_folders()
            self._env["KUBECONFIG"] = str(plane.kubeconfig)
        self._env["PATH"] = os.pathsep.join([*map(str, path), os.environ["PATH"]])

    def follow(self, page, after_each=lambda step: None):
        """`after_each` can do what a kubelet would have done by the reader's next command."""
        if NEEDS_TOOLS in page.read_text():
            self._env["PATH"] = os.pathsep.join([*_tool_folders(), self._env["PATH"]])
        if NEEDS_HELMFILE in page.read_text():
            folder = programs.require("helmfile").parent
            self._env["PATH"] = os.pathsep.join([str(folder), self._env["PATH"]])
            self._env["HELMFILE_UPGRADE_NOTICE_DISABLED"] = "1"  # It would ask GitHub.
        for step in steps(page):
            self.take(step)
            after_each(step)

    def take(self, step):
        if isinstance(step, File):
            (self.folder / step.name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / step.name).write_text(step.text)
            return
        if folder := re.fullmatch(r"cd (\S+)", step.text):
            self.folder = (self.folder / folder[1]).resolve(strict=True)
            return
        result = subprocess.run(
            ["bash", "-o", "pipefail", "-c", step.text],
            cwd=self.folder,
            env=self._env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=300,
        )
        told = f"$ {step.text}\nexited with {result.returncode}, and printed:\n{result.stdout}"
        assert result.returncode == step.status, told
        assert shows(step.output, result.stdout), f"{told}\nbut the page shows:\n{step.output}"
