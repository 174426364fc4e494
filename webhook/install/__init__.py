"""A cluster's install of the webhook: what it runs with, and what `doctor` examines."""
