"""The same regressions on real and synthetic rows, and the conclusions that they support."""
