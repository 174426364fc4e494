import json
import os
import socket
import time
from base64 import urlsafe_b64encode
from pathlib import Path

import pytest

from tests.support.command_line import daemonguard
from tests.support.input_cases import MINIMAL
from tests.support.kubeconfigs import write_kubeconfig
from tests.support.processes import free_port
from webhook.cluster.api import ApiError, connect
from webhook.cluster.credentials import find_credentials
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
        b"token: *s3cret",
        b"token: !!int s3cret",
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


@pytest.mark.parametrize(
    ("user", "cause"),
    [
        ({"tokenFile": "empty"}, "empty is empty"),
        ({"tokenFile": "missing"}, "missing: No such file"),
        ({"token": "s3cret\nmore"}, "the token has a line break"),
        ({"auth-provider": {"name": "azure"}}, "the auth-provider azure is not supported"),
        ({"exec": {"command": "./plugin"}}, "exec.apiVersion: Field required"),
        ({"token": "s3cret", "as-groups": ["ops"]}, "need a user in `as`"),
        ({"token": "s3cret", "as": "jane\nmore"}, "as: String should match"),
    ],
)
def test_a_user_that_cannot_be_used_is_never_replaced_by_another(tmp_path, user, cause):
    (tmp_path / "empty").write_text("\n")
    path = write_kubeconfig(tmp_path, {"server": f"https://127.0.0.1:{free_port()}"}, user)
    with pytest.raises(InputError, match=cause) as raised:
        connect(path).request("GET", "/version")
    assert "s3cret" not in str(raised.value)


def test_a_misspelt_user_is_an_error_except_behind_kubectl_proxy(tmp_path):
    path = tmp_path / "config"
    kubeconfig(path, staging=1)
    path.write_text(path.read_text().replace('"user": "me"', '"user": "mee"'))
    with pytest.raises(InputError, match="no user is called mee; did you mean me"):
        connect(str(path))
    path.write_text(path.read_text().replace("https:", "http:"))
    assert connect(str(path)).host == "http://127.0.0.1:1"


@pytest.mark.parametrize("user", [{"token": "s3cret"}, {"username": "me", "password": "s3cret"}])
def test_no_credential_is_sent_without_tls(tmp_path, user):
    path = write_kubeconfig(tmp_path, {"server": "http://127.0.0.1:1"}, user | {"as": "you"})
    assert find_credentials(path, None).session().headers() == [("Impersonate-User", "you")]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_empty_file_and_one_saved_on_windows_are_read(tmp_path, monkeypatch, encoding):
    path, empty = tmp_path / "config", tmp_path / "empty"
    kubeconfig(path, staging=1)
    path.write_text(path.read_text() + "\r\n", encoding)
    empty.touch()
    monkeypatch.setenv("KUBECONFIG", f"{empty}{os.pathsep}{path}")
    assert connect().host.endswith(":1")


def authorization(folder, user):
    path = write_kubeconfig(folder, {"server": "https://127.0.0.1:1"}, user)
    return dict(find_credentials(path, None).session().headers())["Authorization"]


def id_token(seconds_left):
    claims = json.dumps({"exp": int(time.time()) + seconds_left}).encode()
    return f"e30.{urlsafe_b64encode(claims).decode().rstrip('=')}.c2ln"


def test_a_token_file_wins_over_a_token_while_it_can_be_read(tmp_path):
    user = {"token": "inline", "tokenFile": "token"}
    assert authorization(tmp_path, user) == "Bearer inline"
    (tmp_path / "token").write_text("from-file\n")
    assert authorization(tmp_path, user) == "Bearer from-file"


def test_a_password_is_sent(tmp_path):
    assert authorization(tmp_path, {"username": "a", "password": "b"}) == "Basic YTpi"


def test_a_providers_token_is_sent_until_its_last_minute(tmp_path):
    token = id_token(60)
    oidc = {"name": "oidc", "config": {"id-token": token}}
    gcp = {"name": "gcp", "config": {"access-token": "t", "expiry": "2999-01-01T00:00:00Z"}}
    assert authorization(tmp_path, {"auth-provider": oidc}) == f"Bearer {token}"
    assert authorization(tmp_path, {"auth-provider": gcp}) == "Bearer t"


@pytest.mark.parametrize(
    ("name", "stored"),
    [
        ("oidc", {"id-token": id_token(-1)}),
        ("oidc", {"id-token": "s3cret"}),
        ("oidc", {}),
        ("gcp", {"access-token": "s3cret", "expiry": "2020-01-01T00:00:00.123456789Z"}),
        ("gcp", {}),
    ],
    ids=range(5),
)
def test_an_expired_token_is_left_for_kubectl_to_renew(tmp_path, name, stored):
    with socket.create_server(("127.0.0.1", 0)) as issuer:
        url = f"https://127.0.0.1:{issuer.getsockname()[1]}"
        config = stored | {"idp-issuer-url": url, "client-id": "a", "refresh-token": "s3cret"}
        with pytest.raises(InputError, match="run kubectl once") as raised:
            authorization(tmp_path, {"auth-provider": {"name": name, "config": config}})
        issuer.setblocking(False)
        with pytest.raises(BlockingIOError):
            issuer.accept()
    assert "s3cret" not in str(raised.value)


@pytest.mark.parametrize("user", [None, {"tokenFile": "missing"}, {"token": "t"}])
def test_check_goes_on_without_a_cluster_but_not_with_one_that_fails(tmp_path, monkeypatch, user):
    monkeypatch.chdir(tmp_path)
    Path("agent.yaml").write_text(MINIMAL)
    Path("policy.yaml").write_text("version: 1\nrules: [{name: a, check: blanket-toleration}]")
    if user:
        cluster = {"server": f"https://127.0.0.1:{free_port()}"}
        monkeypatch.setenv("KUBECONFIG", write_kubeconfig(tmp_path, cluster, user))
    result = daemonguard("check", "agent.yaml", "--policy", "policy.yaml")
    assert result.exit_code == (2 if user else 0)
