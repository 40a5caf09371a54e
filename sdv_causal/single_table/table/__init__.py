"""Between a user's cells, constraints and graph and the model's."""
