"""A mechanism before training: what counts, exact relations and least squares tell."""
