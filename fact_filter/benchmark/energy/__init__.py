"""Watts for each load of a benchmark: from a meter, from a meter's log, or estimated."""

from fact_filter.benchmark.energy.source import EnergySource

__all__ = ["EnergySource"]
