"""Interventions and counterfactuals."""
