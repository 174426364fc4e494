"""Where a review's time goes, in a loop with no server around it."""

import statistics
import time
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice

from benchmarks import fleets
from benchmarks.contenders import THREE_RULES, Contenders
from benchmarks.timing import denied_bodies
from webhook.inputs.snapshots.reading import read_snapshots
from webhook.kube.daemonset import DaemonSet
from webhook.placement.cluster import Cluster
from webhook.policy.change import Change, DaemonSetChange
from webhook.policy.evaluate import evaluate
from webhook.policy.finishing import finish
from webhook.policy.loading import load_policy
from webhook.policy.policy import Policy
from webhook.report.admission import NEEDS, denial_message
from webhook.server.admission.review import parse_review


def by_stage(contenders: Contenders) -> dict[str, float]:
    """Medians in microseconds, at 5,000 nodes."""
    policy = load_policy(THREE_RULES)
    cluster = read_snapshots([str(contenders.dump(fleets.nodes(5000, whole=False)))]).cluster
    times = defaultdict(list)
    for body in list(islice(denied_bodies(), 5000)):
        started = time.perf_counter()
        for stage in _review(body, policy, cluster):
            times[stage].append((time.perf_counter() - started) * 1e6)
            started = time.perf_counter()
    return {stage: statistics.median(each) for stage, each in times.items()}


def _review(body: bytes, policy: Policy, cluster: Cluster) -> Iterator[str]:
    """Names each stage as it ends."""
    review = parse_review(body)
    yield "parse the JSON"
    create = DaemonSetChange(daemon_set=DaemonSet.model_validate(review.new))
    change = Change(before=cluster, after=cluster, daemon_sets=[create])
    yield "build the model"
    (evaluation,) = evaluate(policy, change, datetime.now(UTC))
    yield "place and judge"
    result = finish(evaluation, NEEDS)
    yield "group the causes, and find and verify the fix"
    if result.fix is None:
        raise RuntimeError(f"expected a fix for {review}")
    denial_message(result)
    yield "word the denial"
