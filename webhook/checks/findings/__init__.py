"""Findings that several checks make."""
