"""What the synthetic rows give away of the real ones."""
