"""Files in, objects out: manifests as kubectl reads them, and snapshots."""
