"""Reweighting a trained mechanism until its counts match the real ones."""
