"""Completing rows by Bayes' rule: conditions and imputation."""
