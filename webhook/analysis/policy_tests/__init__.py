"""Policy tests: their format, and running them through `evaluate`."""
