"""What the commands share about pools."""
