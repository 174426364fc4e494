"""Policies: loading them, and judging a change or a whole cluster against one."""
