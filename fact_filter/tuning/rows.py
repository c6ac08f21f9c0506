"""The events of a search as plain matrices: some to fit to, and the rest to judge by."""

from dataclasses import asdict, astuple, dataclass, replace
from pathlib import Path

import numpy as np

import treeframe
from fact_data.errors import DataError
from fact_filter.chain import STANDARD_CLEANING, Cleaning
from fact_filter.training.forests import unfitted
from fact_filter.training.quality import Ranking
from fact_filter.training.sample import Pair, Sample
from fact_filter.training.settings import ForestSettings
from fact_filter.tuning.checkpoints import read_arrays, write_arrays
from fact_filter.tuning.sources import Source
from treeframe import Forest

LEAST_VALIDATION = 1 / 3
MOST_VALIDATION_IMAGES = 200_000
_PILOT = ForestSettings(trees=16, max_leaves=64, max_rows=10_000)


def divide(pair: Pair, images: float = np.inf) -> tuple[Pair, Pair]:
    """About `images` of each kind at most to fit to, and the events to judge by."""

    def parts(sample: Sample) -> tuple[Sample, Sample]:
        count = max(sample.n_images, 1)
        fitted, validation = sample.split(max(LEAST_VALIDATION, 1 - images / count), salt=2)
        if validation.n_images > MOST_VALIDATION_IMAGES:
            validation = validation.split(MOST_VALIDATION_IMAGES / validation.n_images, 3)[1]
        if not (fitted.n_images and validation.n_images):
            raise DataError("too few events have an image, to both fit a forest and judge it")
        return fitted, validation

    fitted, validation = zip(parts(pair.signal), parts(pair.background), strict=True)
    return Pair(fitted[0].pointing(), fitted[1]), Pair(*validation)


@dataclass(frozen=True, eq=False)
class Rows:
    """y is true for signal. `triggers` are those that the validation rows came from."""

    X: np.ndarray
    y: np.ndarray
    validation_X: np.ndarray
    validation_y: np.ndarray
    triggers: np.ndarray  # signal, background

    @classmethod
    def of(cls, fitted: Pair, validation: Pair, inputs: tuple[str, ...]) -> "Rows":
        triggers = np.array([validation.signal.triggers, validation.background.triggers])
        return cls(*fitted.labelled(inputs), *validation.labelled(inputs), triggers)

    def columns(self, columns: list[int]) -> "Rows":
        X, validation_X = (matrix.take(columns, axis=1) for matrix in (self.X, self.validation_X))
        return replace(self, X=X, validation_X=validation_X)

    def ranking(self, forest: Forest) -> Ranking:
        output = treeframe.compile(forest, "lockstep").decision_function(self.validation_X)
        return Ranking(output[self.validation_y], output[~self.validation_y], *self.triggers)

    def typical(self, count: int) -> np.ndarray:
        """Rows to time a forest on. Nearly all that a filter sees is background."""
        return self.validation_X[~self.validation_y][:count]

    def by_importance(self, seed: int) -> list[int]:
        """The columns, the most useful to a small forest first."""
        pilot = unfitted(_PILOT, len(self.X), seed, jobs=1).fit(self.X, self.y)
        return np.argsort(-pilot.feature_importances_, kind="stable").tolist()


@dataclass(frozen=True, eq=False)
class Recleaning:
    """Gives the rows at any cleaning. A pass over the events is slow, so its result is kept."""

    source: Source
    inputs: tuple[str, ...]
    images: int
    folder: Path

    def rows(self, cleaning: Cleaning, standard: Rows, jobs: int) -> Rows:
        if cleaning == STANDARD_CLEANING:
            return standard
        path = self.folder / f"cleaning-{'-'.join(map(str, astuple(cleaning)))}.zip"
        if (arrays := read_arrays(path)) is not None:
            return Rows(**arrays)
        rows = Rows.of(*divide(self.source.search_events(cleaning, jobs), self.images), self.inputs)
        write_arrays(path, asdict(rows))
        return rows
