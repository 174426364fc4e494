"""Verified fixes, written into the manifests' own text."""
