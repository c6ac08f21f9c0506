"""Comparisons with peers and with published results. Not installed."""
