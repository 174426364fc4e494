"""Builders and harnesses that the tests and the benchmark share."""
