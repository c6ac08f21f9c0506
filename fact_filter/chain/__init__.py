"""FACT's signal chain, as `firmware/` implements it."""

from fact_filter.chain._chain import FEATURES, MEASURED
from fact_filter.chain.chain import STANDARD_CLEANING, Chain, Image, derive
from fact_filter.chain.cleaning import Cleaning

__all__ = ["FEATURES", "MEASURED", "STANDARD_CLEANING", "Chain", "Cleaning", "Image", "derive"]
