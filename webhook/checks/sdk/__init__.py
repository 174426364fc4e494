"""All that a check's author needs: the base class, its context, findings and edits."""
