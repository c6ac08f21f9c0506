"""`tune compiler`: the fastest build of a forest, by structured Bayesian optimisation."""
