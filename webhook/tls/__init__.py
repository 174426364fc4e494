"""Making, reloading and renewing certificates."""
