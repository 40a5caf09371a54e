"""Whether an analysis of synthetic rows gives the answer that the real rows give."""
