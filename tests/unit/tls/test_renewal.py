from datetime import UTC, datetime, timedelta

import pytest

from webhook.tls.certificates import new_authority, new_leaf
from webhook.tls.renewal import Keyring, first_keyring, next_renewal
from webhook.tls.trust import why_untrusted

HOST = "daemonguard.daemonguard.svc"
START = datetime(2030, 1, 1, tzinfo=UTC)
DAY = timedelta(days=1)


def fault(serving, trusting, now):
    return why_untrusted(serving.leaf.certificate_pem, trusting.bundle, HOST, now)


def steps(keyring, times, published=True):
    """Each renewal as (time, keyring before, renewal), stored and read back as the Secret is."""
    for now in times:
        if renewal := next_renewal(keyring, HOST, now, published=published):
            yield now, keyring, renewal
            keyring = Keyring.from_files(renewal.keyring.files())


def expiring_in(left):
    born = START - 3650 * DAY
    authority = new_authority(born, 3650 * DAY + left)
    return Keyring(authority, new_leaf(authority, [HOST], START - DAY))


def test_through_twenty_years_a_replica_or_api_server_one_step_behind_still_works():
    times = (START + days * DAY for days in range(0, 7300, 5))
    history = list(steps(first_keyring(HOST, START).keyring, times))
    for now, before, (after, _) in history:
        assert fault(before, after, now) is None
        assert fault(after, before, now) is None
        assert before.leaf.certificate.not_valid_after_utc - now > 100 * DAY
    summaries = [renewal.summary for *_, renewal in history]
    assert summaries.count("dropped the old authority") == 2
    assert len(summaries) < 40


@pytest.mark.parametrize(
    ("left", "seconds"), [(100 * DAY, [0, 3600, 7200]), (timedelta(seconds=80), [0, 20, 35])]
)
def test_an_authority_is_replaced_in_three_steps_that_fit_the_time_left(left, seconds):
    times = (START + timedelta(seconds=each) for each in range(0, 8000, 5))
    history = list(steps(expiring_in(left), times))
    assert [renewal.summary for *_, renewal in history] == [
        "added a new authority beside the old one",
        "moved the serving certificate to the new authority",
        "dropped the old authority",
    ]
    assert [(now - START).total_seconds() for now, *_ in history] == seconds


def test_the_leaf_stays_with_the_old_authority_until_the_registration_has_the_new():
    times = (START + days * DAY for days in range(99))
    history = steps(expiring_in(100 * DAY), times, published=False)
    assert [step.summary for *_, step in history] == ["added a new authority beside the old one"]


@pytest.mark.parametrize("days_down", [400, 3649, 4000])
def test_one_step_recovers_from_any_time_switched_off(days_down):
    now = START + days_down * DAY
    after, _ = next_renewal(first_keyring(HOST, START).keyring, HOST, now, published=False)
    assert fault(after, after, now) is None


@pytest.mark.parametrize("ahead", [timedelta(minutes=6), DAY, 4000 * DAY])
def test_certificates_made_by_a_clock_that_was_ahead_are_replaced_at_once(ahead):
    future = first_keyring(HOST, START + ahead).keyring
    history = list(steps(future, (START + hours * DAY / 24 for hours in range(5))))
    assert [step.summary for *_, step in history] == [
        "replaced an authority that was not valid yet",
        "dropped the old authority",
    ]
    after = history[0][2].keyring
    assert fault(after, after, START) is None
    assert fault(future, after, START + ahead) is None, "in case the other clock was right"


def test_a_leaf_from_the_future_is_replaced_under_the_same_authority():
    authority = new_authority(START)
    before = Keyring(authority, new_leaf(authority, [HOST], START + DAY))
    after, _ = next_renewal(before, HOST, START, published=True)
    assert fault(after, before, START) is None


def test_a_future_authority_that_has_signed_nothing_is_replaced_and_the_leaf_stays():
    serving = expiring_in(100 * DAY)
    both, _ = next_renewal(serving, HOST, START + DAY, published=True)
    after, _ = next_renewal(both, HOST, START, published=True)
    assert after.authority.certificate.not_valid_before_utc <= START
    assert (after.leaf, after.retiring) == (serving.leaf, both.retiring)


def test_a_clock_a_few_minutes_behind_replaces_nothing():
    keyring = first_keyring(HOST, START).keyring
    assert next_renewal(keyring, HOST, START - timedelta(minutes=4), published=True) is None


def test_a_renamed_service_gets_a_new_leaf_from_the_same_authority():
    before = first_keyring("old.daemonguard.svc", START).keyring
    after, _ = next_renewal(before, HOST, START, published=True)
    assert fault(after, before, START) is None


def test_a_leaf_from_a_stranger_is_replaced():
    mixed = Keyring(new_authority(START), first_keyring(HOST, START).keyring.leaf)
    after, _ = next_renewal(mixed, HOST, START, published=False)
    assert fault(after, mixed, START) is None


@pytest.mark.parametrize("name", ["tls.crt", "tls.key", "ca.crt", "ca.key"])
def test_a_secret_with_a_missing_garbled_or_foreign_entry_counts_as_empty(name):
    files, foreign = (first_keyring(HOST, START).keyring.files() for _ in range(2))
    assert Keyring.from_files(files) is not None
    assert Keyring.from_files(files | {name: b"garbled"}) is None
    assert Keyring.from_files(files | {name: foreign[name]}) is None
    assert Keyring.from_files({key: files[key] for key in files.keys() - {name}}) is None
