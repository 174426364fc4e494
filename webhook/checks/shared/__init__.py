"""Causes, hints and remedies that several checks use."""
