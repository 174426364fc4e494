from datetime import UTC, datetime, timedelta

import pytest

from webhook.tls.certificates import new_authority, new_leaf
from webhook.tls.trust import why_untrusted

HOST = "daemonguard.daemonguard.svc"
NOW = datetime(2030, 1, 1, tzinfo=UTC)
AUTHORITY = new_authority(NOW - timedelta(days=1000))
ROOT = AUTHORITY.certificate_pem
STRANGER = new_authority(NOW).certificate_pem


def leaf(host=HOST, issued=NOW, issuer=AUTHORITY):
    return new_leaf(issuer, [host], issued).certificate_pem


def test_any_authority_of_the_bundle_a_wildcard_and_an_intermediate_will_do():
    intermediate = new_leaf(AUTHORITY, ["intermediate"], NOW)
    chain = leaf(issuer=intermediate) + intermediate.certificate_pem
    assert why_untrusted(leaf(), STRANGER + ROOT, HOST, NOW) is None
    assert why_untrusted(leaf("*.daemonguard.svc"), ROOT, HOST, NOW) is None
    assert why_untrusted(chain, ROOT, HOST, NOW) is None


@pytest.mark.parametrize(
    ("chain", "bundle", "cause"),
    [
        (b"", ROOT, "tls.crt holds no certificate"),
        (leaf(), b"\n", "the registration's caBundle holds no certificate"),
        (leaf(), STRANGER, "wrong CA: the registration's caBundle lacks the issuer"),
        (leaf() + STRANGER, STRANGER, "wrong CA"),
        (leaf("localhost"), ROOT, f"wrong name: it is for localhost, not for {HOST}"),
        (leaf(issued=NOW - timedelta(days=366)), ROOT, "CN=daemonguard expired on 2029-12-31"),
        (leaf(issued=NOW + timedelta(days=2)), ROOT, "CN=daemonguard is not valid until 2030-01"),
    ],
    ids=["no leaf", "no bundle", "issuer", "unrelated root in chain", "name", "expired", "early"],
)
def test_the_cause_of_distrust_is_named(chain, bundle, cause):
    assert why_untrusted(chain, bundle, HOST, NOW).startswith(cause)
