"""A first policy, drawn from a cluster as it is today."""
