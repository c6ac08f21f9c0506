"""Grow a classifier, or more trees for one, so that a trial can go on where it stopped."""

from dataclasses import replace

import numpy as np

from fact_filter.training.forests import grow_classifier
from fact_filter.training.settings import BOOSTED, ForestSettings
from treeframe import Forest


def grow(
    X: np.ndarray,
    y: np.ndarray,
    settings: ForestSettings,
    seed: int,
    threads: int,
    grown: Forest | None = None,
) -> Forest:
    """A forest whose first trees are those of `grown`. y is true for signal."""
    if grown and grown.n_trees == settings.trees:
        return grown
    if settings.kind == BOOSTED:  # it cannot resume, but the same seed grows the same trees again
        return grow_classifier(X, y, settings, seed, threads)
    have = grown.n_trees if grown else 0
    own_seed = int(np.random.SeedSequence([seed, have]).generate_state(1)[0])
    more = grow_classifier(X, y, replace(settings, trees=settings.trees - have), own_seed, threads)
    return grown.joined(more) if grown else more
