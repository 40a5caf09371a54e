"""Keeping real people out of a synthesizer, and putting made-up subjects into its samples."""
