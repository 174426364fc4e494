"""What checks are made of: the base class, the case they judge, findings, hints and edits."""
