"""What fitting and sampling in partitions need from a synthesizer."""
