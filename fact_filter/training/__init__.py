"""From tables of gammas and background to a model, and its cuts."""
