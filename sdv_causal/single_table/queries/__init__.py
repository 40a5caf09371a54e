"""Whether the training rows can answer a causal question."""
