"""With the same kubeconfig, the API server takes us for the same user as kubectl."""

import json

import pytest

from tests.support.kubeconfigs import Plugin, inline, old_style_pair, write_kubeconfig
from webhook.cluster import credentials
from webhook.cluster.api import ApiError, connect
from webhook.kube import kinds

AUTHORITY = old_style_pair("clients")
JANE = old_style_pair("jane", AUTHORITY)
REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"


@pytest.fixture(scope="module")
def control_plane_options(tmp_path_factory):
    authority = tmp_path_factory.mktemp("clients") / "ca.crt"
    authority.write_bytes(AUTHORITY.certificate_pem)
    return {"api_server_flags": [f"--client-ca-file={authority}"], "users": {"other": ["staff"]}}


@pytest.fixture
def kubeconfig(control_plane, tmp_path):
    authority = inline(control_plane.ca_file.read_bytes())
    cluster = {"server": control_plane.url, "certificate-authority-data": authority}
    return lambda user: write_kubeconfig(tmp_path, cluster, user)


def who_is(api):
    return api.request("POST", REVIEWS, {})["status"]["userInfo"]


@pytest.fixture
def agreed_user(control_plane, kubeconfig):
    def check(user):
        path = kubeconfig(user)
        theirs = control_plane.kubectl("auth", "whoami", "-ojson", kubeconfig=path).stdout
        ours = who_is(connect(path))
        assert ours == json.loads(theirs)["status"]["userInfo"]
        return ours

    return check


def test_impersonation(control_plane, agreed_user):
    extra = {"example.com/reason 100%": ["on call", "a, b"], "scopes": ["view"]}
    user = {"as": "zoë", "as-uid": "7", "as-groups": ["ops, east", "développeurs"]}
    assert agreed_user(user | {"as-user-extra": extra, "token": control_plane.tokens["admin"]}) == {
        "username": "zoë",
        "uid": "7",
        "groups": ["ops, east", "développeurs", "system:authenticated"],
        "extra": extra,
    }


def test_what_the_impersonated_user_may_not_read_is_refused(control_plane, kubeconfig):
    api = connect(kubeconfig({"token": control_plane.tokens["admin"], "as": "jane"}))
    with pytest.raises(ApiError, match='User "jane" cannot list'):
        list(api.list(kinds.NODE))
    with pytest.raises(ApiError, match='User "jane" cannot watch'):
        list(api.watch(kinds.NODE, "1", 1))


def test_a_client_certificate_inline_or_in_files(agreed_user, tmp_path):
    pair = {"client-certificate": JANE.certificate_pem, "client-key": JANE.key_pem}
    for name, pem in pair.items():
        (tmp_path / name).write_bytes(pem)
    assert agreed_user({name: name for name in pair})["username"] == "jane"
    assert agreed_user({f"{n}-data": inline(pem) for n, pem in pair.items()})["username"] == "jane"


def test_a_plugin_gives_a_token_or_a_certificate(control_plane, agreed_user, tmp_path):
    plugin = Plugin(tmp_path).gives(token=control_plane.tokens["other"])
    assert agreed_user(plugin.user)["username"] == "other"
    pair = {"clientCertificateData": JANE.certificate_pem, "clientKeyData": JANE.key_pem}
    plugin.gives(**{name: pem.decode() for name, pem in pair.items()})
    assert agreed_user(plugin.user)["username"] == "jane"


def test_credentials_that_are_written_out_beat_a_plugin(control_plane, agreed_user, tmp_path):
    plugin = Plugin(tmp_path).fails("not needed")
    pair = {"client-certificate-data": JANE.certificate_pem, "client-key-data": JANE.key_pem}
    assert agreed_user(plugin.user | {k: inline(v) for k, v in pair.items()})["username"] == "jane"
    assert (
        agreed_user(plugin.user | {"token": control_plane.tokens["other"]})["username"] == "other"
    )
    assert not plugin.runs


def test_a_refused_token_is_replaced(control_plane, kubeconfig, tmp_path):
    plugin = Plugin(tmp_path).gives(token="revoked")
    api = connect(kubeconfig(plugin.user))
    plugin.gives(token=control_plane.tokens["other"])
    assert [who_is(api)["username"] for _ in range(5)] == ["other"] * 5
    assert len(plugin.runs) == 2


def test_a_plugin_whose_tokens_are_all_refused_is_not_run_each_time(
    kubeconfig, tmp_path, monkeypatch
):
    monkeypatch.setattr(credentials, "RENEWAL_INTERVAL_SECONDS", 3600)
    plugin = Plugin(tmp_path).gives(token="revoked")
    api = connect(kubeconfig(plugin.user))
    for _ in range(5):
        with pytest.raises(ApiError, match="does not accept these credentials"):
            who_is(api)
    assert len(plugin.runs) == 2
