"""Pools, whose nodes may not exist yet. A few possible nodes stand for each."""
