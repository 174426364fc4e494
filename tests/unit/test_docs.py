import re
import sys
import types

import pytest

from tests.support import ROOT, recipes
from tests.support.command_line import daemonguard
from tests.support.judging import fixed_pod, manifest, node, rule, verdict
from webhook.policy import loading

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), ROOT / "certs/README.md"])


def blocks(page, language):
    return [text for kind, text in recipes.blocks(page) if kind == language]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@pytest.mark.parametrize(
    ("index", "folder"),
    [("README.md", "docs/reference"), ("docs/recipes/README.md", "docs/recipes")],
)
def test_an_index_reaches_every_page(index, folder):
    index = ROOT / index
    linked = {index.parent / path for path in re.findall(r"\]\(([^)#]+)", index.read_text())}
    assert set((ROOT / folder).glob("*.md")) - linked <= {index}


def test_the_way_to_an_enforcing_cluster_is_under_3000_words():
    pages = ("README.md", "docs/install.md", "docs/first-policy.md", "docs/enforcing.md")
    assert sum(len((ROOT / page).read_text().split()) for page in pages) < 3000


def test_every_page_that_code_or_a_manifest_names_exists():
    folders = ("webhook", "manifests", "policies", "examples", "benchmarks", "scripts")
    files = [
        file for top in folders for end in ("py", "yaml") for file in ROOT.glob(f"{top}/**/*.{end}")
    ]
    named = {page for file in files for page in re.findall(r"docs/[\w/-]+\.md", file.read_text())}
    assert named
    assert [page for page in named if not (ROOT / page).exists()] == []


def test_the_readmes_denial_is_real():
    result = daemonguard(
        "check",
        ROOT / "examples/daemonsets/node-exporter-gaps.yaml",
        f"--policy={ROOT / 'policies'}",
        f"--snapshot={ROOT / 'examples/fleet.yaml'}",
    )
    assert blocks(ROOT / "README.md", "")[0] in result.stdout


def test_the_contributors_example_is_a_working_check(monkeypatch):
    module = types.ModuleType("webhook.checks.required_label")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.setattr(loading, "check_names", lambda: ["required-label"])
    exec(blocks(ROOT / "CONTRIBUTING.md", "python")[0], module.__dict__)
    fleet = [node("old-1"), node("new-1", {"certified": "true"})]
    result = verdict(rule("required-label", label="certified"), fleet, manifest())
    assert fixed_pod(result, manifest()) == {"nodeSelector": {"certified": "true"}}
