"""The search for a graph: its score, its moves and the knowledge that limits it."""
