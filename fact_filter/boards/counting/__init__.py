"""Count instructions and cache misses under emulation. They repeat exactly, but are not cycles."""

from fact_filter.boards.counting.emulator import Counts, count_stretches
from fact_filter.boards.counting.forests import count_forest

__all__ = ["Counts", "count_forest", "count_stretches"]
