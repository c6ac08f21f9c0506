"""Simulated events through the signal chain, on all cores or on a cluster."""

from fact_filter.simulation.tables import simulate_chunks, simulate_table

__all__ = ["simulate_chunks", "simulate_table"]
