"""Manifests, refused where the API server would refuse them."""
