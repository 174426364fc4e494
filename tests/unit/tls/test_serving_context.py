import shutil
import ssl
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest
from cryptography.hazmat.primitives import serialization

from webhook.common.errors import InputError
from webhook.tls.certificates import new_authority, new_leaf
from webhook.tls.development import ensure_certificates
from webhook.tls.folder import write_files
from webhook.tls.reloading import ServingContext

NOW = datetime.now(UTC)
AUTHORITY = new_authority(NOW - timedelta(days=30))


def leaf(issued=NOW, days=1):
    return new_leaf(AUTHORITY, ["localhost"], issued, timedelta(days=days))


def files_of(pair):
    return {"tls.crt": pair.certificate_pem, "tls.key": pair.key_pem}


def handshake(serving, ca_pem, host):
    """The certificate that a client with Python 3.13's strict defaults is shown."""
    strict = ssl.create_default_context(cadata=ca_pem.decode())
    strict.verify_flags |= ssl.VERIFY_X509_STRICT
    upstream, downstream = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = strict.wrap_bio(downstream, upstream, server_hostname=host)
    server = serving.context.wrap_bio(upstream, downstream, server_side=True)
    for side in (client, server) * 3:
        with suppress(ssl.SSLWantReadError):
            side.do_handshake()
    return ssl.DER_cert_to_PEM_cert(client.getpeercert(binary_form=True)).encode()


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1"])
def test_development_certificates_pass_strict_verification(tmp_path, host):
    folder = tmp_path / "new"
    ensure_certificates(folder)
    shown = handshake(ServingContext(folder), (folder / "ca.crt").read_bytes(), host)
    assert shown == (folder / "tls.crt").read_bytes()
    assert sorted(path.name for path in folder.iterdir()) == ["ca.crt", "tls.crt", "tls.key"]
    assert (folder / "tls.key").stat().st_mode & 0o777 == 0o600


def test_a_folder_with_half_a_pair_is_not_overwritten(tmp_path):
    (tmp_path / "tls.key").write_text("mine")
    ensure_certificates(tmp_path)
    assert (tmp_path / "tls.key").read_text() == "mine"
    with pytest.raises(InputError, match=r"tls\.crt: cannot read it: No such file"):
        ServingContext(tmp_path)


def test_a_pod_gets_no_development_certificates(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    with pytest.raises(InputError, match="mount a Secret here or pass --cert-secret"):
        ensure_certificates(tmp_path)


def test_a_new_pair_is_served_after_a_reload(tmp_path):
    write_files(tmp_path, files_of(leaf()))
    serving = ServingContext(tmp_path)
    assert not serving.reload()

    renewed = leaf(days=2)
    write_files(tmp_path, files_of(renewed))
    assert serving.reload()
    assert handshake(serving, AUTHORITY.certificate_pem, "localhost") == renewed.certificate_pem
    assert serving.not_after == renewed.certificate.not_valid_after_utc


ENCRYPTED_KEY = leaf().key.private_bytes(
    serialization.Encoding.PEM,
    serialization.PrivateFormat.PKCS8,
    serialization.BestAvailableEncryption(b"password"),
)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ({"tls.crt": b""}, "tls.crt: this file holds no PEM certificate"),
        ({"tls.key": b"\xff\x00"}, "tls.key: this file holds no PEM private key"),
        ({"tls.key": leaf().key_pem}, "tls.key: this file is not the key of tls.crt"),
        ({"tls.key": ENCRYPTED_KEY}, "tls.key: this file is encrypted"),
        (files_of(leaf(NOW - timedelta(days=2))), "tls.crt: this file expired on"),
        ({"clients.crt": b"nothing"}, "clients.crt: this file holds no PEM certificate"),
    ],
)
def test_bad_files_stop_a_start_but_not_a_running_server(tmp_path, damage, message):
    good = leaf()
    write_files(tmp_path, files_of(good) | {"clients.crt": AUTHORITY.certificate_pem})
    serving = ServingContext(tmp_path, tmp_path / "clients.crt")
    write_files(tmp_path, damage)

    with pytest.raises(InputError, match=message):
        ServingContext(tmp_path, tmp_path / "clients.crt")
    with pytest.raises(InputError, match=message):
        serving.reload()
    assert handshake(serving, AUTHORITY.certificate_pem, "localhost") == good.certificate_pem


def test_a_pair_saved_with_crlf_and_a_bom_loads(tmp_path):
    pair = leaf()
    saved = {
        name: b"\xef\xbb\xbf" + pem.replace(b"\n", b"\r\n") for name, pem in files_of(pair).items()
    }
    write_files(tmp_path, saved)
    shown = handshake(ServingContext(tmp_path), AUTHORITY.certificate_pem, "localhost")
    assert shown == pair.certificate_pem


def test_a_swap_in_the_middle_of_a_reload_yields_the_whole_new_pair(tmp_path, monkeypatch):
    def swap(name, pair):
        """As the kubelet updates a mounted Secret."""
        previous = (tmp_path / "..data").resolve()
        write_files(tmp_path / name, files_of(pair))
        (tmp_path / "..data_tmp").symlink_to(name)
        (tmp_path / "..data_tmp").replace(tmp_path / "..data")
        if previous.name != "..data":
            shutil.rmtree(previous)

    swap("..first", leaf())
    for name in ("tls.crt", "tls.key"):
        (tmp_path / name).symlink_to(f"..data/{name}")
    serving = ServingContext(tmp_path)
    swap("..second", leaf(days=2))

    last, load = leaf(days=3), ssl.SSLContext.load_cert_chain

    def swap_then_load(*arguments):
        monkeypatch.undo()
        swap("..third", last)
        load(*arguments)

    monkeypatch.setattr(ssl.SSLContext, "load_cert_chain", swap_then_load)
    assert serving.reload()
    assert serving.not_after == last.certificate.not_valid_after_utc
    assert handshake(serving, AUTHORITY.certificate_pem, "localhost") == last.certificate_pem
