"""Counting statistics for an on region and its off regions."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from fact_filter.model._estimate import OFF_REGIONS

ALPHA = 1 / OFF_REGIONS
DETECTION_SIGMAS = 5.0
LIMIT_SIGMAS = 1.645  # one-sided, at 95% confidence
_FEW_OFF = 2  # events, which say little of the regions: all may have their twins in a hole
_ZOOM = np.linspace(0, 1, 65)


def li_ma_significance(on: ArrayLike, off: ArrayLike, alpha: ArrayLike = ALPHA) -> np.ndarray:
    """Equation 17 of Li and Ma (1983), ApJ 272, 317, with the sign of the excess."""
    on, off, alpha = (np.asarray(values, float) for values in (on, off, alpha))
    with np.errstate(divide="ignore", invalid="ignore"):
        on_term = np.where(on > 0, on * np.log((1 + alpha) / alpha * on / (on + off)), 0)
        off_term = np.where(off > 0, off * np.log((1 + alpha) * off / (on + off)), 0)
    return np.sign(on - alpha * off) * np.sqrt(2 * np.maximum(on_term + off_term, 0))


def measured_alpha(off: np.ndarray | float, background: np.ndarray | float) -> np.ndarray:
    """What one off event stands for, given the `background` that all stand for in the on region."""
    return np.asarray(background + _FEW_OFF * ALPHA) / (off + _FEW_OFF)


def graded_alpha(off: np.ndarray, background: np.ndarray) -> np.ndarray:
    """One for all grades, which are the last axis. The purest have too few events for their own."""
    return measured_alpha(*(counts.sum(axis=-1, keepdims=True) for counts in (off, background)))


def usual_alpha(
    on: float, off: float, background: float, centroids: float = math.inf, holes: bool = False
) -> float:
    """ALPHA, unless the camera is known to have `holes`, or so many `centroids` show the regions
    to be unequal, and it matters."""
    difference = abs(background - ALPHA * off)
    is_real = difference > 3 * ALPHA * off * math.sqrt(2 / (centroids + 1))
    matters = difference > max(0.25 * math.sqrt(ALPHA * off), 0.01 * (on - background))
    return float(measured_alpha(off, background)) if holes or (is_real and matters) else ALPHA


@dataclass(frozen=True, eq=False)
class OnOff:
    """Counts in bins, along the last axis, each with an unknown background of its own."""

    on: np.ndarray
    off: np.ndarray
    alpha: np.ndarray | float = ALPHA

    def background(self, gammas: np.ndarray) -> np.ndarray:
        """The likeliest mean of the off counts, if so many gammas are expected."""
        alpha = self.alpha
        c = alpha * (self.on + self.off) - (1 + alpha) * gammas
        root = np.sqrt(np.maximum(c * c + 4 * alpha * (1 + alpha) * self.off * gammas, 0))
        return (c + root) / (2 * alpha * (1 + alpha))

    def deviance(self, gammas: np.ndarray) -> np.ndarray:
        """-2 log likelihood at that background, up to a constant. It is known as WStat."""
        off = self.background(gammas)
        on = gammas + self.alpha * off
        logs = self.on * np.log(np.maximum(on, 1e-30)) + self.off * np.log(np.maximum(off, 1e-30))
        return 2 * (on + off - logs).sum(axis=-1)


@dataclass(frozen=True, eq=False)
class StrengthFit:
    """How many times `signal`, the gammas expected in each bin, the counts hold."""

    counts: OnOff
    signal: np.ndarray

    def _deviance(self, strength: np.ndarray | float) -> np.ndarray:
        return self.counts.deviance(np.multiply.outer(strength, self.signal))

    @cached_property
    def best(self) -> float:
        """It lies between the bins' own, and the deviance is convex: so zoom in on a grid."""
        counts, seen = self.counts, self.signal > 0
        own = (counts.on - counts.alpha * counts.off)[seen] / self.signal[seen]
        low, high = own.min(), own.max()
        for _ in range(5):
            grid = low + (high - low) * _ZOOM
            best, step = grid[self._deviance(grid).argmin()], (high - low) * _ZOOM[1]
            low, high = best - step, best + step
        return float(best)

    def significance(self, above: float = 0.0) -> float:
        """Of the difference from this strength. For one bin and 0, it is Li and Ma's."""
        gain = float(self._deviance(above) - self._deviance(self.best))
        return math.copysign(math.sqrt(max(gain, 0)), self.best - above)

    def error(self) -> float:
        """Of `best`, from the counts that it expects."""
        counts, gammas = self.counts, max(self.best, 0) * self.signal
        background = counts.alpha * counts.background(gammas)
        variance = np.maximum(
            gammas + (1 + counts.alpha) * background, self.signal / self.signal.sum()
        )
        return float((self.signal**2 / np.maximum(variance, 1e-30)).sum() ** -0.5)

    def upper_limit(self) -> float:
        """At 95% confidence. A deficit is no proof of faintness, so it counts from zero."""
        low = max(self.best, 0.0)
        level = self._deviance(low) + LIMIT_SIGMAS**2
        spread = math.sqrt((self.counts.on + self.counts.alpha * self.counts.off).sum())
        reach = (5 * spread + 5) / self.signal.sum()
        grid = low + reach * _ZOOM**2
        return float(np.interp(level, self._deviance(grid), grid))


def graded_significance(counts: np.ndarray, signal: np.ndarray) -> float:
    """Of a source, from [on, off and background, grade]. A grade without any event says nothing
    of on against off, and would only hold the fit at zero."""
    used = (counts[0] + counts[1] > 0) & (signal > 0)
    if not used.any():
        return 0.0
    on, off, background = counts[:, used]
    alpha = graded_alpha(off, background)
    # With few counts, the root of a likelihood ratio is low by a sixth of its slope's skewness.
    chance = alpha / (1 + alpha)
    weights, variances = signal[used] / (on + off) / chance, (on + off) * chance * (1 - chance)
    skewness = weights**3 @ variances * (1 - 2 * chance) / (weights**2 @ variances) ** 1.5
    return StrengthFit(OnOff(on, off, alpha), signal[used]).significance() + skewness.item() / 6
