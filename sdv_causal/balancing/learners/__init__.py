"""Cross-fitted models of the outcome and of the treatment."""
