"""Columns as features, and what is left of them given other columns."""
