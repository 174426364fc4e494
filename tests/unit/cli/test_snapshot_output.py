import json

from tests.support import ROOT
from tests.support.command_line import daemonguard

SOURCE = ROOT / "tests/fixtures/snapshot-source.yaml"


def snapshot(*arguments):
    return daemonguard("snapshot", *map(str, arguments))


def test_a_dump_can_be_shrunk_in_place_through_a_link_and_keeps_its_mode(tmp_path):
    file, link = tmp_path / "dump", tmp_path / "link"
    file.write_text(SOURCE.read_text())
    file.chmod(0o640)
    link.symlink_to(file)

    assert snapshot("--snapshot", link, "--output-file", link).exit_code == 0

    assert json.loads(file.read_text())["daemonguard"]["version"] == 1
    assert (link.is_symlink(), file.stat().st_mode & 0o777) == (True, 0o640)
    assert sorted(tmp_path.iterdir()) == [file, link]


def test_a_file_that_cannot_be_written_is_named(tmp_path):
    result = snapshot("--snapshot", SOURCE, "--output-file", tmp_path / "absent/cluster.json")
    assert result.exit_code == 2
    assert "absent/cluster.json: error: cannot be written" in result.stderr


def test_the_kinds_that_a_dump_lacks_are_named(tmp_path):
    (tmp_path / "dump").write_text("{apiVersion: v1, kind: Node, metadata: {name: a}}")
    result = snapshot("--snapshot", tmp_path / "dump")
    assert result.stderr.startswith("saved 1 Node; not read: daemonsets, namespaces")
