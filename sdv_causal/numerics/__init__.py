"""Numerical tools that know nothing of tables."""
