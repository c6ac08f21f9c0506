"""Measure the filter's speed and energy on this machine, and compare machines."""
