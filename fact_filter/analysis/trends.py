"""Smooth functions of zenith angle and sky, fitted to simulated events.

A cubic through all events is good to a few per cent even where few were simulated, and has none
of the steps that bins would put into a light curve.
"""

import numpy as np
from numpy.typing import ArrayLike

_POWERS = np.array([(i, j) for i in range(4) for j in range(4 - i)])
N_TERMS = len(_POWERS)
# What a coefficient of each degree may be where the events do not tell, as when all have one sky.
_PENALTY = np.diag(np.array([1e3, 2.0, 0.3, 0.08])[_POWERS.sum(axis=1)] ** -2.0)
_CELLS = 16


def coordinates(zenith_deg: ArrayLike, noise_pe: ArrayLike) -> np.ndarray:
    """[..., 2]: logarithms of the air mass and the noise, each spanning about 2 at a real site."""
    air = -np.log(np.cos(np.radians(np.asarray(zenith_deg, float))))
    return np.stack(np.broadcast_arrays(air / 0.35, np.log(np.asarray(noise_pe, float)) / 0.8), -1)


def terms(points: np.ndarray) -> np.ndarray:
    """[..., N_TERMS] of points [..., 2]."""
    return (points[..., None, :] ** _POWERS).prod(axis=-1)


def _cells(points: np.ndarray, per_axis: int) -> np.ndarray:
    steps = (points - points.min(axis=0)) / (np.ptp(points, axis=0) + 1e-9) * per_axis
    return steps.astype(int) @ [per_axis + 1, 1]


def thinned(points: np.ndarray, kinds: np.ndarray, most: int) -> np.ndarray:
    """Weights, of which `most` at most are not 0. Only the usual conditions lose events, and the
    weights of each kind still add up to its number there, so that thinning adds little noise."""
    cells = _cells(points, 4) * (np.ptp(kinds) + 1) + kinds - kinds.min()
    counts, caps = np.bincount(cells), np.arange(1, most + 1)
    cap = caps[np.minimum(counts, caps[:, None]).sum(axis=1) <= most].max()
    weights = np.zeros(len(cells))
    for cell in np.flatnonzero(counts):
        weights[np.flatnonzero(cells == cell)[:cap]] = max(counts[cell] / cap, 1)
    return weights


def exposure_cells(points: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """[cells, 3]: the time that the triggers stand for, by their mean coordinates."""
    cells = _cells(points, _CELLS)
    *sums, total = (np.bincount(cells, seconds * x) for x in (*points.T, 1.0))
    used = total > 0
    return np.column_stack([*(x[used] / total[used] for x in sums), total[used]])


def fit_rate(points: np.ndarray, weights: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Coefficients of the logarithm of these events' rate: a Poisson fit, by Newton's method."""
    seen, basis, seconds = weights @ terms(points), terms(cells[:, :2]), cells[:, 2]
    fitted = np.zeros(N_TERMS)
    fitted[0] = np.log(max(weights.sum(), 1e-3) / seconds.sum())
    for _ in range(100):
        expected = seconds * np.exp(basis @ fitted)
        slope = seen - expected @ basis - _PENALTY @ fitted
        step = np.linalg.solve(basis.T * expected @ basis + _PENALTY, slope)
        fitted += step / max(np.abs(basis @ step).max(), 1)
        if np.abs(step).max() < 1e-6:
            break
    return fitted


def fit_mean(points: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Coefficients of the mean of values that scatter by about 1."""
    basis = terms(points)
    return np.linalg.solve(basis.T * weights @ basis + _PENALTY, (weights * values) @ basis)
