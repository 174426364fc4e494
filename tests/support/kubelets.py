"""A script in the kubelets' place, and a way to know that the controller has nothing left to do."""

from itertools import count

from tests.support import generated_rollouts as generated
from tests.support.api_client import object_path
from tests.support.differential import node_of
from webhook.kube import kinds

_CANARY = "canary"
_TIMEOUT = 120
_MOST_ROUNDS = 20


def is_ready(pod):
    conditions = pod["status"].get("conditions", ())
    return any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)


def is_terminating(pod):
    return "deletionTimestamp" in pod["metadata"]


def _is_bound(pod):
    return "nodeName" in pod["spec"]


class Kubelets:
    """Bound pods become ready and deleted ones go, unless their node is down."""

    def __init__(self, plane):
        self._plane, self._api = plane, plane.api
        self.unreachable = set()
        # Whether a pod on a reachable node can become ready.
        self.can_start = lambda pod: True
        self._numbers = count(1)
        self._canary = self._api.create(generated.daemon_set(_CANARY, _CANARY))
        self._canaries = 0

    def pods(self):
        pods = self._api.items(kinds.POD.path)
        return [each for each in pods if each["metadata"]["labels"]["app"] != _CANARY]

    def set_ready(self, pod, ready):
        condition = {"type": "Ready", "status": str(ready)}
        patch = {"status": {"phase": "Running", "conditions": [condition]}}
        merge = "application/merge-patch+json"
        self._api.request("PATCH", f"{object_path(pod)}/status", patch, content_type=merge)

    def remove(self, pod):
        self._api.request("DELETE", pod, {"gracePeriodSeconds": 0})

    def settle(self):
        """The pods, once nothing more will happen. No lapse of time is taken as proof of that.

        The scheduler may have tried a Pending pod too early. So each is deleted, and its
        replacement tried, until a whole round binds no more.
        """
        bound = None
        while True:
            pods = self._until_idle()
            before, bound = bound, {pod["metadata"]["uid"] for pod in pods if _is_bound(pod)}
            pending = [pod for pod in pods if not _is_bound(pod)]
            if bound == before or not pending:
                return pods
            for pod in pending:
                self.remove(pod)

    def _until_idle(self):
        for _ in range(_MOST_ROUNDS):
            before = self._plane.wait_until(self._act, "the pods to rest", timeout=_TIMEOUT)
            self._await_caches()
            self._await_a_sync()
            pods = self.pods()
            if _states(pods) == before[0]:
                return pods
        raise TimeoutError(f"the pods still change after {_MOST_ROUNDS} rounds")

    def _act(self):
        """If there was nothing to do, and the scheduler has tried each pod: their states."""
        pods, idle = self.pods(), True
        for pod in pods:
            if not _is_bound(pod):
                reasons = [each.get("reason") for each in pod["status"].get("conditions", ())]
                idle &= "Unschedulable" in reasons
            elif node_of(pod) in self.unreachable:
                continue
            elif is_terminating(pod):
                self.remove(pod)
                idle = False
            elif not is_ready(pod) and self.can_start(pod):
                self.set_ready(pod, True)
                idle = False
        return idle and [_states(pods)]

    def _await_caches(self):
        """Watches keep their order. Whoever has seen a new node and its pod has seen the rest."""
        self._api.create(generated.node(f"{_CANARY}-{next(self._numbers)}", _CANARY))
        self._canaries += 1

        def seen():
            pods = self._api.items(kinds.POD.path, labelSelector=f"app={_CANARY}")
            scheduled = self._api.get(self._canary)["status"]["currentNumberScheduled"]
            return sum(map(_is_bound, pods)) == scheduled == self._canaries

        self._plane.wait_until(seen, "the canary", timeout=_TIMEOUT)

    def _await_a_sync(self):
        """The controller reports a generation only after a pass in which it was free to act."""
        patch = {"spec": {"revisionHistoryLimit": 10 + next(self._numbers)}}
        for daemon_set in self._api.items(kinds.DAEMON_SET.path):
            self._api.patch(daemon_set, patch)

        def synced():
            return all(
                each["status"].get("observedGeneration") == each["metadata"]["generation"]
                for each in self._api.items(kinds.DAEMON_SET.path)
            )

        self._plane.wait_until(synced, "the controller", timeout=_TIMEOUT, interval=0.1)


def _states(pods):
    """Not their versions: with each new node the scheduler rewords why a pod is Pending."""
    return {
        pod["metadata"]["uid"]: (_is_bound(pod), is_ready(pod), is_terminating(pod)) for pod in pods
    }
