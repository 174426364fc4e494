"""Results as text, JSON, SARIF and HTML. Nothing here judges, places or searches for a fix."""
