from datetime import UTC, datetime

import pytest

from tests.support.command_line import daemonguard
from webhook.tls.trust import why_untrusted


def certs(folder, *arguments):
    return daemonguard("certs", "--cert-dir", str(folder), *arguments)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def fault(files, host):
    return why_untrusted(files["tls.crt"], files["ca.crt"], host, datetime.now(UTC))


def test_the_default_certificate_suits_the_default_install(tmp_path):
    assert certs(tmp_path).exit_code == 0
    assert fault(contents(tmp_path), "daemonguard.daemonguard.svc") is None
    assert {path.stat().st_mode & 0o777 for path in tmp_path.glob("*.key")} == {0o600}


def test_renewing_keeps_the_authority_and_the_hosts(tmp_path):
    certs(tmp_path, "--host", "guard.platform.svc")
    before = contents(tmp_path)
    assert certs(tmp_path, "--renew").exit_code == 0
    after = contents(tmp_path)
    assert {name for name in after if after[name] != before[name]} == {"tls.crt", "tls.key"}
    assert fault(after, "guard.platform.svc") is None


def test_existing_files_are_never_overwritten(tmp_path):
    certs(tmp_path)
    before = contents(tmp_path)
    result = certs(tmp_path)
    assert result.exit_code == 2
    assert "tls.crt: error: this file exists; pass --renew" in result.stderr
    assert contents(tmp_path) == before


def test_renewing_names_a_missing_or_foreign_authority(tmp_path):
    assert "ca.crt: error: cannot read it" in certs(tmp_path, "--renew").stderr
    certs(tmp_path)
    (tmp_path / "ca.key").write_bytes((tmp_path / "tls.key").read_bytes())
    assert "and ca.key are not a pair" in certs(tmp_path, "--renew").stderr
    (tmp_path / "ca.key").unlink()
    assert "development certificates" in certs(tmp_path, "--renew").stderr


@pytest.mark.parametrize("host", ["", "https://guard", "guard:443", "gärd.svc", "a..b", "a\n"])
def test_a_host_that_is_no_name_is_refused(tmp_path, host):
    result = certs(tmp_path, "--host", host)
    assert result.exit_code == 2
    assert "is no DNS name or IP address" in result.stderr
    assert not contents(tmp_path)
