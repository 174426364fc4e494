"""The lines under a finding's headline."""
