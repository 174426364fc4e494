"""Verdicts and placements as admission text, terminal text, JSON, SARIF and HTML."""
