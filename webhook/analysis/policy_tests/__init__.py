"""Policy tests: their format, and running them through the one `judge`."""
