"""Keep a forest's splits, and fit all its leaf values jointly."""

from fact_filter.refinement.leaves import Refined, refine
from fact_filter.refinement.settings import MODES, RefineSettings

__all__ = ["MODES", "RefineSettings", "Refined", "refine"]
