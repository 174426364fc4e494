import json
import os

import pytest

from tests.support.processes import free_port
from webhook.cluster.api import ApiError, connect
from webhook.common.errors import InputError


def kubeconfig(path, **ports):
    """One context for each port; the first is current."""
    config = {
        "clusters": [
            {"name": name, "cluster": {"server": f"https://127.0.0.1:{port}"}}
            for name, port in ports.items()
        ],
        "users": [{"name": "me", "user": {"token": "t"}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": "me"}} for name in ports],
        "current-context": next(iter(ports)),
    }
    path.write_text(json.dumps(config))
    return str(path)


@pytest.fixture(autouse=True)
def _empty_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("KUBECONFIG")


def test_the_flag_beats_the_variable_which_beats_the_usual_file(tmp_path, monkeypatch):
    (tmp_path / ".kube").mkdir()
    kubeconfig(tmp_path / ".kube" / "config", usual=1)
    assert connect().host.endswith(":1")
    monkeypatch.setenv("KUBECONFIG", kubeconfig(tmp_path / "variable", variable=2))
    assert connect().host.endswith(":2")
    assert connect(kubeconfig(tmp_path / "flag", flag=3)).host.endswith(":3")


def test_of_several_files_the_first_names_the_context_as_for_kubectl(tmp_path, monkeypatch):
    files = kubeconfig(tmp_path / "a", staging=1), kubeconfig(tmp_path / "b", production=2)
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(files))
    assert connect().host.endswith(":1")
    assert connect(context="production").host.endswith(":2")


def test_a_misspelt_context_gets_a_suggestion(tmp_path):
    with pytest.raises(InputError, match="no context is called stagin; did you mean staging"):
        connect(kubeconfig(tmp_path / "config", staging=1), "stagin")


def test_with_no_cluster_at_all_the_error_says_how_to_name_one():
    with pytest.raises(InputError, match="give --snapshot or --kubeconfig"):
        connect()


def test_a_named_kubeconfig_that_is_missing_is_not_replaced_by_another(tmp_path):
    with pytest.raises(InputError, match="no such kubeconfig"):
        connect(str(tmp_path / "missing"))


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"- a list",
        b"contexts: [1]",
        b"token: 's3cret\n\tx: [",
        b"\xff\x00\xfe",
        b"{contexts: [{name: a}], current-context: a}",
    ],
)
def test_a_malformed_kubeconfig_is_named_and_not_quoted(tmp_path, content):
    (tmp_path / "config").write_bytes(content)
    with pytest.raises(InputError) as raised:
        connect(str(tmp_path / "config"))
    assert raised.value.location.file == str(tmp_path / "config")
    assert "s3cret" not in str(raised.value)


def test_an_api_server_that_is_not_there_is_status_zero(tmp_path):
    api = connect(kubeconfig(tmp_path / "config", gone=free_port()))
    with pytest.raises(ApiError, match=r"cannot reach the API server at .*refused") as raised:
        api.request("GET", "/version")
    assert raised.value.status == 0
