"""Whether every arm has rows like the population's."""
