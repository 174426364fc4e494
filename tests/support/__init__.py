"""Builders and harnesses that the tests and the benchmark share."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
SHIPPED_POLICIES = [ROOT / "policies/default.yaml", *sorted(ROOT.glob("policies/*/policy.yaml"))]
