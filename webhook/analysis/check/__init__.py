"""Manifests against a policy, before they are applied."""
