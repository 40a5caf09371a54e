"""The Causal-TGAN paper's training, which the default does not use."""
