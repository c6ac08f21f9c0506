"""Search for the best model, the best settings for its leaves, and the fastest code for it."""
