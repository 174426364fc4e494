"""What each command works out: a function from its inputs to a result."""
