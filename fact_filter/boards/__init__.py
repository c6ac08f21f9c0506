"""Build the standalone filter for a board, and run or count code for one under emulation."""

from fact_filter.boards.targets import TARGETS, Target, find_target

__all__ = ["TARGETS", "Target", "find_target"]
