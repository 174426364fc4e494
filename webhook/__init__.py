"""daemonguard. This package is not a public API; the command line and the webhook are."""

__version__ = "0.3.0"
