"""The manual's commands print what it shows. tests/support/recipes.py has the notation."""

import pytest

from tests.support import ROOT
from tests.support.recipes import DOCS, NEEDS_CLUSTER, Command, Reader, steps

WITH_COMMANDS = [
    page
    for page in sorted([ROOT / "README.md", *DOCS.rglob("*.md")])
    if any(isinstance(step, Command) for step in steps(page))
]
OFFLINE = [page for page in WITH_COMMANDS if NEEDS_CLUSTER not in page.read_text()]


@pytest.mark.parametrize("page", OFFLINE, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_page_that_needs_no_cluster_can_be_followed(page, tmp_path):
    Reader(tmp_path).follow(page)


def test_each_page_that_needs_a_cluster_is_named_by_a_test_that_has_one():
    tests = "".join(file.read_text() for file in (ROOT / "tests/e2e").rglob("*.py"))
    assert [page for page in WITH_COMMANDS if page not in OFFLINE and page.name not in tests] == []


@pytest.mark.parametrize(
    "block",
    [
        "$ echo a\nb",
        "$ echo a",
        "$ echo a; echo b >&2\na",
        "$ echo a; echo b\n...\na",
        "$ printf 'a\\nb\\n'\na...b",
        "$ false | cat",
        "$ true  # exits with 1",
    ],
)
def test_a_page_that_shows_something_else_fails(block, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f"```console\n{block}\n```\n")
    with pytest.raises(AssertionError, match="exited with"):
        Reader(tmp_path).follow(page)
