"""Training the networks by likelihood, many at a time."""
