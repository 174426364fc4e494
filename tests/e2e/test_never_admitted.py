"""Under `failurePolicy: Fail`, no fault of the server lets a violating DaemonSet in."""

import json
import random
import shutil
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from threading import Event

import pytest

from tests.support.faulty_proxy import FaultyProxy
from tests.support.installation import (
    HOST,
    MANIFESTS,
    REGISTRATION,
    SECRET,
    Replica,
    as_secret_data,
    ca_bundle,
    daemon_set,
)
from tests.support.processes import full_pipe
from tests.support.serving import LINUX, node
from webhook.tls.renewal import first_keyring

DAEMON_SETS = "/apis/apps/v1/namespaces/default/daemonsets"
# The rule needs the nodes, so a server that has lost them cannot deny by chance.
RULE = "rules:\n  - {name: off-the-vault, check: forbidden-nodes, nodes: vault}\n"
OTHER_RULES = """\
version: 1
nodeSets: {vault: pool=vault}
rules:
  - {name: no-blanket, check: blanket-toleration}
"""
VIOLATION = daemon_set("intruder")


class Guard:
    """The shipped install, with a replica that reads the cluster through a faulty proxy."""

    def __init__(self, plane, folder, stack):
        self.plane = plane
        self.proxy = stack.enter_context(FaultyProxy(plane, folder))
        self.replica = Replica(
            plane, folder / "pod", flags=[f"--kubeconfig={self.proxy.kubeconfig}"]
        )
        self.temp = folder / "pod/tmp"
        self.policy = self.replica.policy
        shutil.rmtree(self.policy)
        self.policy.mkdir()
        (self.policy / "others.yaml").write_text(OTHER_RULES)
        (self.policy / "vault.yaml").write_text(RULE)
        _, unread = stack.enter_context(full_pipe())
        self.replica.start(stdout=unread)
        stack.callback(self.replica.kill)

    def apply(self):
        response = self.plane.api.request("POST", DAEMON_SETS, VIOLATION)
        if response.status < 300:
            return "admitted"
        message = response.json()["message"]
        if "denied the request" in message and "rule off-the-vault" in message:
            return "denied"
        return "call failed" if "failed calling webhook" in message else message

    def wait_until_denied(self):
        def is_denied():
            outcome = self.apply()
            assert outcome in ("denied", "call failed")
            return outcome == "denied"

        self.replica.wait_until(is_denied, "a denial by the rule")

    def wait_for_metric(self, name, value):
        self.replica.wait_until(lambda: self.replica.metric(name) == value, f"{name} {value}")


# Each fault lasts for the block, in which the rule itself must deny.


@contextmanager
def unread_stdout(guard):
    # The pipe was full from the start, and these alone would fill another.
    assert Counter(guard.apply() for _ in range(300))["admitted"] == 0
    yield


@contextmanager
def broken_watches_and_429s(guard):
    chance = random.Random(0)
    guard.proxy.refuse = lambda _: chance.random() < 0.4 and 429
    guard.proxy.break_watches()
    guard.plane.api.create(node("web-2"))
    guard.wait_for_metric("daemonguard_nodes", 3)
    yield
    guard.proxy.refuse = lambda _: None


@contextmanager
def a_killed_worker_that_cannot_list_at_first(guard):
    def is_refused():
        assert guard.apply() == "call failed"
        return guard.replica.metric("daemonguard_refused_requests_total", code="503")

    guard.proxy.refuse = lambda path: "/nodes" in path and 429
    guard.replica.kill_worker()
    guard.replica.wait_until(is_refused, "the new worker to give up waiting")
    guard.proxy.refuse = lambda _: None
    yield


@contextmanager
def policy_damaged(guard, text):
    (guard.policy / "vault.yaml").write_text(text)
    guard.replica.process.send_signal(signal.SIGHUP)
    guard.wait_for_metric("daemonguard_policy_load_success", 0)
    guard.wait_until_denied()
    guard.replica.kill_worker()
    guard.wait_for_metric("daemonguard_policy_load_success", 0)
    yield
    (guard.policy / "vault.yaml").write_text(RULE)
    guard.wait_for_metric("daemonguard_policy_load_success", 1)


def sighup_and_a_killed_worker_with_a_bad_policy(guard):
    return policy_damaged(guard, "rules: [")


def an_emptied_policy_file(guard):
    return policy_damaged(guard, "")


@contextmanager
def an_emptied_temp_folder(guard):
    shutil.rmtree(guard.temp)
    guard.proxy.break_watches()
    guard.wait_until_denied()
    guard.replica.kill_worker()
    yield


@contextmanager
def a_certificate_from_the_future(guard):
    before = ca_bundle(guard.plane)
    future = first_keyring(HOST, datetime.now(UTC) + timedelta(days=30)).keyring
    guard.plane.api.patch(SECRET, {"data": as_secret_data(future.files())})
    guard.replica.wait_until(lambda: ca_bundle(guard.plane) != before, "a new authority")
    guard.replica.kill_worker()  # An open connection would hide a bad certificate.
    yield


@contextmanager
def the_openshift_annotation(guard):
    annotations = {"openshift.io/node-selector": "pool=web"}
    guard.plane.api.patch("/api/v1/namespaces/default", {"metadata": {"annotations": annotations}})
    guard.replica.kill_worker()  # The next answer is then sure to know of the annotation.
    yield


@contextmanager
def three_hundred_broken_rules(guard):
    check = {"check": "required-toleration", "action": "deny"}
    rules = [{"name": f"r{n}", **check, "taints": [f"t{n}:NoSchedule"]} for n in range(300)]
    (guard.policy / "zz.yaml").write_text(json.dumps({"rules": rules}))
    guard.replica.wait_for_log("reloaded the policy: 302 rules")
    yield


FAULTS = (
    unread_stdout,
    broken_watches_and_429s,
    a_killed_worker_that_cannot_list_at_first,
    sighup_and_a_killed_worker_with_a_bad_policy,
    an_emptied_policy_file,
    an_emptied_temp_folder,
    a_certificate_from_the_future,
    the_openshift_annotation,
    three_hundred_broken_rules,
)


@pytest.fixture
def guard(control_plane, tmp_path):
    for name, pool in (("web-1", "web"), ("vault-1", "vault")):
        control_plane.api.create(node(name, LINUX | {"pool": pool}))
    control_plane.kubectl("apply", "-k", MANIFESTS)
    fail = [{"op": "replace", "path": "/webhooks/0/failurePolicy", "value": "Fail"}]
    control_plane.api.patch(REGISTRATION, fail)
    with ExitStack() as stack:
        yield Guard(control_plane, tmp_path, stack)


def test_a_violation_is_never_admitted_while_faults_strike_in_turn(guard):
    outcomes, done = Counter(), Event()

    def keep_applying():
        while not done.wait(0.02):
            outcomes[guard.apply()] += 1

    guard.wait_until_denied()
    with ThreadPoolExecutor(1) as thread:
        applying = thread.submit(keep_applying)
        try:
            for fault in FAULTS:
                print(fault.__name__, dict(outcomes))
                with fault(guard):
                    guard.wait_until_denied()
                assert outcomes.keys() <= {"denied", "call failed"}, fault.__name__
        finally:
            done.set()
    applying.result()
    print(dict(outcomes))
    assert outcomes.keys() == {"denied", "call failed"}
    assert guard.plane.api.items(DAEMON_SETS) == []
