"""Policies: loading them, and judging a change against one."""
