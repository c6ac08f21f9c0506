"""Real-time gamma-ray event filter for the FACT telescope."""
