import json
import subprocess
import sys

import pytest

from tests.support.kubeconfigs import Plugin, inline, old_style_pair, write_kubeconfig
from tests.support.processes import free_port
from webhook.cluster import credentials, exec_plugin
from webhook.common.errors import InputError


def load(folder, plugin, **cluster):
    cluster["server"] = f"https://127.0.0.1:{free_port()}"
    return credentials.find_credentials(write_kubeconfig(folder, cluster, plugin.user), None)


def token_of(found):
    return dict(found.session().headers())["Authorization"].removeprefix("Bearer ")


def test_a_command_stops_with_the_plugins_message_and_keeps_its_stdin(tmp_path):
    plugin = Plugin(tmp_path).fails("Your session has expired.\nLog in again.")
    path = write_kubeconfig(tmp_path, {"server": f"https://127.0.0.1:{free_port()}"}, plugin.user)
    result = subprocess.run(
        [sys.executable, "-m", "webhook", "snapshot", f"--kubeconfig={path}"],
        input="manifests",
        capture_output=True,
        text=True,
    )
    assert result.returncode == 2
    [line] = result.stderr.splitlines()
    assert line.endswith("./plugin failed with status 1: Your session has expired. Log in again.")
    assert [run["stdin"] for run in plugin.runs] == [""]


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("print('s3cret')", "printed no JSON"),
        ("print('[]')", "printed no ExecCredential"),
        ("""print('{"status": {"token": "s3cret"}}')""", "printed no ExecCredential"),
        ("""print('{"status": {"token": ["s3cret"]}}')""", "printed a bad status: token"),
    ],
)
def test_a_bad_answer_is_an_error_that_does_not_quote_it(tmp_path, statement, cause):
    with pytest.raises(InputError, match=cause) as raised:
        load(tmp_path, Plugin(tmp_path).does(statement))
    assert "s3cret" not in str(raised.value)


@pytest.mark.parametrize("status", [{}, {"token": ""}, {"clientCertificateData": "pem"}])
def test_an_answer_without_credentials_is_an_error(tmp_path, status):
    with pytest.raises(InputError, match="neither a token nor a certificate"):
        load(tmp_path, Plugin(tmp_path).gives(**status))


def test_a_missing_plugin_shows_its_install_hint(tmp_path):
    with pytest.raises(InputError, match="plugin is not installed: Ask the platform team"):
        load(tmp_path, Plugin(tmp_path, installHint="Ask the\nplatform team"))


def test_without_a_terminal_a_plugin_cannot_prompt_or_hang(tmp_path, monkeypatch):
    monkeypatch.setattr("os.isatty", lambda _: False)
    with pytest.raises(InputError, match="needs a terminal"):
        load(tmp_path, Plugin(tmp_path, interactiveMode="Always").gives(token="t"))
    monkeypatch.setattr(exec_plugin, "TIMEOUT_SECONDS", 0.2)
    with pytest.raises(InputError, match="gave no answer"):
        load(tmp_path, Plugin(tmp_path).does("time.sleep(60)"))


def test_it_gets_its_arguments_its_variables_and_the_cluster(tmp_path):
    authority = old_style_pair("root").certificate_pem
    (tmp_path / "ca.crt").write_bytes(authority)
    env = [{"name": "PROFILE", "value": "prod"}]
    plugin = Plugin(tmp_path, args=["a b"], env=env, provideClusterInfo=True).gives(token="t")
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "us"}}
    found = load(tmp_path, plugin, extensions=[extension], **{"certificate-authority": "ca.crt"})
    [run] = plugin.runs
    assert (run["args"], run["env"]["PROFILE"]) == (["a b"], "prod")
    assert json.loads(run["env"]["KUBERNETES_EXEC_INFO"])["spec"]["cluster"] == {
        "server": found.host,
        "certificate-authority-data": inline(authority),
        "config": {"audience": "us"},
    }


@pytest.fixture
def _long_interval(monkeypatch):
    monkeypatch.setattr(credentials, "RENEWAL_INTERVAL_SECONDS", 3600)


@pytest.mark.usefixtures("_long_interval")
@pytest.mark.parametrize(("lifetime", "runs"), [(None, 1), (280, 1), (-60, 2)])
def test_it_is_not_run_for_each_request(tmp_path, lifetime, runs):
    plugin = Plugin(tmp_path).gives(token="t", lifetime=lifetime)
    found = load(tmp_path, plugin)
    assert [token_of(found) for _ in range(7)] == ["t"] * 7
    assert len(plugin.runs) == runs


@pytest.mark.usefixtures("_long_interval")
def test_a_failed_renewal_is_reported_to_every_request_and_run_once(tmp_path):
    plugin = Plugin(tmp_path).gives(token="old", lifetime=-60)
    found = load(tmp_path, plugin)
    plugin.fails("log in again")
    for _ in range(7):
        with pytest.raises(InputError, match="log in again"):
            found.session()
    assert len(plugin.runs) == 2


def test_a_plugin_that_works_again_is_used_again(tmp_path, monkeypatch):
    monkeypatch.setattr(credentials, "RENEWAL_INTERVAL_SECONDS", 0)
    plugin = Plugin(tmp_path).gives(token="old", lifetime=-60)
    found = load(tmp_path, plugin)
    plugin.fails("log in again")
    with pytest.raises(InputError, match="log in again"):
        found.session()
    plugin.gives(token="new")
    assert token_of(found) == "new"


def test_a_rejected_token_that_cannot_be_replaced_is_tried_again(tmp_path):
    plugin = Plugin(tmp_path).gives(token="old")
    found = load(tmp_path, plugin)
    plugin.fails("log in again")
    found.reject(found.session())
    with pytest.raises(InputError, match="log in again"):
        found.session()
    assert token_of(found) == "old"
