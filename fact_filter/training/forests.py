"""Grow the classifier, direction and energy forests."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.stats import ks_2samp
from sklearn import ensemble
from sklearn.tree import DecisionTreeRegressor
from threadpoolctl import threadpool_limits

import treeframe
from fact_data.errors import DataError
from fact_filter.model import Estimator
from fact_filter.model.inputs import (
    CLASSIFIER_INPUTS,
    CONDITIONS,
    DIRECTION_INPUTS,
    ENERGY_INPUTS,
    TABLE_INPUTS,
    ZENITH,
)
from fact_filter.refinement.leaves import smoothed
from fact_filter.training.sample import TRUE_ENERGY, Pair, Sample
from fact_filter.training.settings import BOOSTED, ForestSettings
from treeframe import Forest

MIN_ROWS = 20
LEAF_PENALTY = 5.0  # added to a boosted leaf's curvature, so that few rows take a short step
MAX_CONDITIONS_DISTANCE = 0.15  # between two distributions, as Kolmogorov and Smirnov measure it
_CLASSES = {
    ("random", True): ensemble.RandomForestClassifier,
    ("random", False): ensemble.RandomForestRegressor,
    ("extra", True): ensemble.ExtraTreesClassifier,
    ("extra", False): ensemble.ExtraTreesRegressor,
}


def unfitted(
    settings: ForestSettings, rows: int, seed: int = 0, jobs: int = 0, classify: bool = True
) -> Any:
    """The random forest that these settings mean, for a training set of so many rows."""
    return _CLASSES[settings.kind, classify](
        n_estimators=settings.trees,
        criterion="entropy" if classify else "squared_error",
        max_leaf_nodes=settings.max_leaves,
        max_depth=settings.max_depth,
        min_samples_leaf=settings.min_leaf_rows,
        max_features=float(settings.split_share),
        bootstrap=True,
        max_samples=min(settings.max_rows or rows, rows),
        random_state=seed % 2**32,
        n_jobs=jobs or -1,
    )


def _usual(inputs: tuple[str, ...], *samples: Sample) -> tuple[str, ...]:
    """Tables of other programs lack the soft image, so their forests read more of the cleaned."""
    if all(sample.available(inputs) == inputs for sample in samples):
        return inputs
    return (*TABLE_INPUTS, *(name for name in inputs if name in CONDITIONS))


def classifier_inputs(pair: Pair, settings: ForestSettings) -> tuple[str, ...]:
    """Only what both tables have, and no condition in which they differ: a column missing from
    one, or a sky that only the gammas had, would give the label away."""
    named = settings.inputs or _usual(CLASSIFIER_INPUTS, pair.signal, pair.background)
    inputs = pair.signal.available(pair.background.available(named))
    inputs = tuple(name for name in inputs if name not in CONDITIONS or _is_shared(name, pair))
    if not inputs:
        raise DataError("the signal and background tables share none of the features asked for")
    return inputs


def _is_shared(condition: str, pair: Pair) -> bool:
    signal, background = (each.rows([condition])[:, 0] for each in (pair.signal, pair.background))
    distance = ks_2samp(signal, background, method="asymp", nan_policy="omit").statistic
    return bool(np.ptp(signal) > 0 and distance < MAX_CONDITIONS_DISTANCE)


def _boost(X: np.ndarray, y: np.ndarray, settings: ForestSettings, seed: int, loss: str) -> Forest:
    drawn = np.sort(np.random.default_rng(seed).permutation(len(X))[: settings.max_rows])
    classify = loss == "log_loss"
    kind = (
        ensemble.HistGradientBoostingClassifier
        if classify
        else ensemble.HistGradientBoostingRegressor
    )
    booster = kind(
        loss=loss,
        learning_rate=settings.learning_rate,
        max_iter=settings.trees,
        max_leaf_nodes=settings.max_leaves,
        max_depth=settings.max_depth,
        min_samples_leaf=settings.min_leaf_rows,
        l2_regularization=LEAF_PENALTY,
        max_features=float(settings.split_share),
        early_stopping=settings.stop_early,
        random_state=seed % 2**32,
    )
    with threadpool_limits(1):  # threads would change the order of sums, and so the bytes
        return Forest.from_estimator(booster.fit(X[drawn], y[drawn]))


def grow_classifier(
    X: np.ndarray, is_signal: np.ndarray, settings: ForestSettings, seed: int, jobs: int
) -> Forest:
    """It gives the probability of signal."""
    if settings.kind == BOOSTED:
        return _boost(X, is_signal, settings, seed, "log_loss").for_class(True)
    grown = unfitted(settings, len(X), seed, jobs).fit(X, is_signal)
    forest = Forest.from_estimator(grown).for_class(True)
    # Smoothing ranks pure leaves by their size, where they would all tie at a score of 1.
    return forest.with_leaf_values(smoothed(forest))


def fit_classifier(pair: Pair, settings: ForestSettings, seed: int = 0, jobs: int = 0) -> Estimator:
    inputs = classifier_inputs(pair, settings)
    return Estimator(grow_classifier(*pair.labelled(inputs), settings, seed, jobs), inputs)


def _with_inputs(
    settings: ForestSettings, usual: tuple[str, ...], gammas: Sample
) -> ForestSettings:
    return replace(settings, inputs=gammas.available(settings.inputs or _usual(usual, gammas)))


def _fit_regressor(
    X: np.ndarray,
    target: np.ndarray,
    settings: ForestSettings,
    seed: int,
    jobs: int,
    loss: str = "squared_error",
) -> Estimator:
    known = np.isfinite(target)
    X, y = X[known], target[known].astype(float)
    if settings.kind == BOOSTED:
        return Estimator(_boost(X, y, settings, seed, loss), settings.inputs)
    grown = unfitted(settings, len(X), seed, jobs, classify=False).fit(X, y)
    return Estimator(Forest.from_estimator(grown), settings.inputs)


def fit_direction(
    gammas: Sample, settings: ForestSettings, seed: int = 0, jobs: int = 0
) -> dict[str, Estimator]:
    """The two forests of the disp method; none if the table lacks true directions."""
    settings = _with_inputs(settings, DIRECTION_INPUTS, gammas)
    disp_mm = gammas.source_offsets_mm(settings.inputs).real
    if np.isfinite(disp_mm).sum() < MIN_ROWS:
        return {}
    X = gammas.rows(settings.inputs)
    return {
        # A cut on direction rewards the many good estimates, and forgives the few wild ones.
        "distance": _fit_regressor(X, np.abs(disp_mm), settings, seed, jobs, "absolute_error"),
        "sign": _fit_regressor(X, np.sign(disp_mm), settings, seed, jobs),
    }


def _against_the_spectrum(log_energy: np.ndarray) -> np.ndarray:
    """Row numbers, with the rare gammas far above the threshold repeated. Trees draw every
    estimate towards the common energies, and would read those gammas a fifth too low."""
    copies = np.exp(np.nan_to_num(log_energy - np.nanmedian(log_energy))).clip(1, 10) ** 0.85
    return np.repeat(np.arange(len(copies)), copies.round().astype(int))


def _zenith_trend(settings: ForestSettings) -> Forest:
    """One tree for how the logarithm of an image's energy rises with the air mass. Boosting alone
    has too few gammas from low in the sky to follow that."""
    X = np.outer(np.linspace(0, 70, 701), np.array(settings.inputs) == ZENITH)
    rise = -2.5 * np.log(np.cos(np.radians(X.sum(axis=1))))
    steps = DecisionTreeRegressor(max_leaf_nodes=2 * (settings.max_leaves or 48), random_state=0)
    return Forest.from_estimator(steps.fit(X, rise))


def fit_energy(
    gammas: Sample, settings: ForestSettings, seed: int = 0, jobs: int = 0
) -> dict[str, Estimator]:
    """The energy forest; none if the table lacks true energies."""
    settings = _with_inputs(settings, ENERGY_INPUTS, gammas)
    energy_gev = gammas.truth(TRUE_ENERGY)[:, 0]
    log_energy = np.log(np.where(energy_gev > 0, energy_gev, np.nan))
    if np.isfinite(log_energy).sum() < MIN_ROWS:
        return {}
    X, trend = gammas.rows(settings.inputs), []
    if settings.kind == BOOSTED:
        trend = [_zenith_trend(settings)]
        log_energy = log_energy - treeframe.compile(trend[0]).predict(X)
    rows = _against_the_spectrum(log_energy)
    grown = _fit_regressor(X[rows], log_energy[rows], settings, seed, jobs).forest
    return {"energy": Estimator(grown.joined(*trend), settings.inputs)}
