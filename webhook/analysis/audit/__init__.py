"""A whole cluster against a policy."""
