"""One file a check, named after it. `toolkit` holds what they share."""
