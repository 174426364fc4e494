"""TLS to the API server. This needs no control plane, so it runs on every Python that we test."""

import json
import os
import select
import shutil
import socket
import ssl
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import StreamRequestHandler, ThreadingTCPServer

import pytest

from tests.support.kubeconfigs import inline, old_style_pair, write_kubeconfig
from webhook.cluster.api import ApiError, connect
from webhook.common.errors import InputError

ROOT = old_style_pair("root")
INTERMEDIATE = old_style_pair("intermediate", ROOT, authority=True)
STRANGER = old_style_pair("root")
CLIENT = old_style_pair("jane", ROOT)
JANE = {
    "client-certificate-data": inline(CLIENT.certificate_pem),
    "client-key-data": inline(CLIENT.key_pem),
}


class WhoAmI(BaseHTTPRequestHandler):
    """Closes each connection, so that every request makes a new handshake."""

    def do_GET(self):
        peer = self.connection.getpeercert()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"user": peer and peer["subject"][0][0][1]}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    pair, chain = old_style_pair("server", INTERMEDIATE), tmp_path_factory.mktemp("tls") / "chain"
    chain.write_bytes(pair.certificate_pem + INTERMEDIATE.certificate_pem + pair.key_pem)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(chain)
    context.load_verify_locations(cadata=ROOT.certificate_pem.decode())
    context.verify_mode = ssl.CERT_OPTIONAL
    with ThreadingHTTPServer(("127.0.0.1", 0), WhoAmI) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"https://127.0.0.1:{server.server_port}"
        server.shutdown()


def trusting(pair):
    return {"certificate-authority-data": inline(pair.certificate_pem)}


@pytest.fixture
def client(url, tmp_path):
    return lambda cluster, user=JANE: connect(
        write_kubeconfig(tmp_path, {"server": url} | cluster, user)
    )


@pytest.mark.parametrize(
    "cluster",
    [
        trusting(ROOT),
        trusting(INTERMEDIATE),
        trusting(ROOT) | {"tls-server-name": "kubernetes"},
        {
            "certificate-authority-data": inline(
                "\ufeff# Főtanúsítvány\n".encode() + ROOT.certificate_pem
            )
        },
        {"certificate-authority-data": inline(ROOT.certificate_pem.replace(b"\n", b"\r\n"))},
    ],
)
def test_certificates_without_key_identifiers_are_trusted(client, cluster):
    assert client(cluster).request("GET", "/") == {"user": "jane"}


@pytest.mark.parametrize(
    "cluster", [{}, trusting(STRANGER), trusting(ROOT) | {"tls-server-name": "other"}]
)
def test_a_wrong_authority_or_name_fails(client, cluster):
    with pytest.raises(ApiError, match="certificate verify failed"):
        client(cluster).request("GET", "/")


def test_verification_can_be_turned_off(client):
    with pytest.warns(match="Unverified HTTPS"):
        assert client({"insecure-skip-tls-verify": True}, {}).request("GET", "/") == {"user": None}


def test_an_emptied_temp_folder_loses_no_certificate(client, tmp_path, monkeypatch):
    (tmp_path / "temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temp"))
    api = client(trusting(ROOT))
    assert api.request("GET", "/") == {"user": "jane"}
    assert not list((tmp_path / "temp").iterdir())
    shutil.rmtree(tmp_path)
    assert api.request("GET", "/") == {"user": "jane"}


def test_without_a_temp_folder_only_linux_can_load_a_client_key(client, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    if hasattr(os, "memfd_create"):
        assert client(trusting(ROOT)).request("GET", "/") == {"user": "jane"}
        monkeypatch.delattr(os, "memfd_create")
    with pytest.raises(InputError, match="cannot load the client certificate: No such file"):
        client(trusting(ROOT))
    (tmp_path / "missing").mkdir()
    assert client(trusting(ROOT)).request("GET", "/") == {"user": "jane"}
    assert not list((tmp_path / "missing").iterdir())


def test_a_replaced_authority_file_is_read_again(client, tmp_path):
    (tmp_path / "ca.crt").write_bytes(STRANGER.certificate_pem)
    api = client({"certificate-authority": "ca.crt"})
    with pytest.raises(ApiError, match="certificate verify failed"):
        api.request("GET", "/")
    (tmp_path / "ca.crt").write_bytes(ROOT.certificate_pem)
    assert api.request("GET", "/") == {"user": "jane"}


@pytest.mark.parametrize(
    ("cluster", "user", "cause"),
    [
        ({"certificate-authority-data": inline(b"text")}, {}, "authority is not a PEM"),
        ({"certificate-authority-data": "abcde"}, {}, "certificate-authority-data: Base64"),
        ({"certificate-authority": "missing.crt"}, {}, "missing.crt: No such file"),
        ({}, JANE | {"client-key-data": inline(ROOT.key_pem)}, "not a matching"),
        ({}, JANE | {"client-key-data": None}, "not a matching"),
    ],
)
def test_a_bad_certificate_is_named_before_any_request(client, cluster, user, cause):
    with pytest.raises(InputError, match=f"kubeconfig: .*{cause}"):
        client(cluster, user)


class Socks5(StreamRequestHandler):
    """Notes the name that it is asked for, and connects to that port on loopback."""

    rbufsize = 0

    def handle(self):
        _version, methods = self.rfile.read(2)
        self.rfile.read(methods)
        self.wfile.write(b"\x05\x00")
        *_, length = self.rfile.read(5)
        self.server.names.append(self.rfile.read(length).decode())
        with socket.create_connection(("127.0.0.1", int.from_bytes(self.rfile.read(2)))) as target:
            self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
            peers = {self.connection: target, target: self.connection}
            while ready := select.select(list(peers), [], [], 10)[0]:
                if not (data := ready[0].recv(2**16)):
                    return
                peers[ready[0]].sendall(data)


def test_a_socks_proxy_resolves_the_name_whatever_no_proxy_says(client, url, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "*")
    with ThreadingTCPServer(("127.0.0.1", 0), Socks5) as proxy:
        proxy.names = []
        threading.Thread(target=proxy.handle_request, daemon=True).start()
        address = {
            "server": url.replace("127.0.0.1", "localhost"),
            "tls-server-name": "kubernetes",
            "proxy-url": f"socks5://127.0.0.1:{proxy.server_address[1]}",
        }
        assert client(trusting(ROOT) | address).request("GET", "/") == {"user": "jane"}
    assert proxy.names == ["localhost"]


def test_a_bad_proxy_url_is_not_quoted(client):
    with pytest.raises(InputError, match="not an http, https or socks5 URL") as raised:
        client({"proxy-url": "ftp://jane:s3cret@127.0.0.1:1"})
    assert "s3cret" not in str(raised.value)
