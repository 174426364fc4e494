"""Changed pod specs that may clear a finding. `sdk/edits.py` has the single edits."""
