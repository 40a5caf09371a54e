"""The last step of a fit, which gives each mechanism the main effects that the real rows show."""
