"""Linked tables and sequences: fidelity on real databases, and plans over time."""
