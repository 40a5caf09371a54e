"""The game, and the weights that make the arms alike."""
