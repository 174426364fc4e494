"""Cluster state from snapshot files or the API server. All API I/O is here."""
