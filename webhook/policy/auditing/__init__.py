"""A whole cluster against a policy: as it is, and as it would be after a change to its nodes."""
