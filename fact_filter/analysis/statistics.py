"""Counting statistics for an on region and its off regions."""

import math

import numpy as np
from numpy.typing import ArrayLike

from fact_filter.model._estimate import OFF_REGIONS

ALPHA = 1 / OFF_REGIONS


def li_ma_significance(on: ArrayLike, off: ArrayLike, alpha: ArrayLike = ALPHA) -> np.ndarray:
    """Equation 17 of Li and Ma (1983), ApJ 272, 317, with the sign of the excess."""
    on, off, alpha = (np.asarray(values, float) for values in (on, off, alpha))
    with np.errstate(divide="ignore", invalid="ignore"):
        on_term = np.where(on > 0, on * np.log((1 + alpha) / alpha * on / (on + off)), 0)
        off_term = np.where(off > 0, off * np.log((1 + alpha) * off / (on + off)), 0)
    return np.sign(on - alpha * off) * np.sqrt(2 * np.maximum(on_term + off_term, 0))


def chance_of_excess(on: int, off: int, steady: float) -> float:
    """The probability of `on` counts or more from background and `steady` expected gammas.

    The background in the on region is negative binomial, which allows for the uncertainty of the
    off count. For `steady` = 0 this is the exact binomial test, which holds at any counts.
    Resolves probabilities down to about 1e-9.
    """
    if on == 0:
        return 1.0
    k = np.arange(1, on)
    background = _from_ratios(-(off + 1) * math.log1p(ALPHA), (off + k) / k * ALPHA / (1 + ALPHA))
    at_most = np.cumsum(background)
    fewer = _from_ratios(-steady, steady / k) @ at_most[::-1] if steady else at_most[-1]
    return max(1 - float(fewer), 0.0)


def _from_ratios(log_first: float, ratios: np.ndarray) -> np.ndarray:
    """The probabilities of 0, 1, 2, ... from that of 0 and the ratios of successive ones."""
    return np.exp(log_first + np.concatenate([[0], np.cumsum(np.log(ratios))]))
