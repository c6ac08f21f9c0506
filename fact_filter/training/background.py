"""Background as the cuts see it: scores and distances, weighted so that a source does not count."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fact_data.camera import MM_PER_DEG
from fact_filter.model import OFF_REGIONS, CompiledModel
from fact_filter.model._estimate import apart, theta2_mm2
from fact_filter.model.inputs import stack
from fact_filter.model.regions import DIRECTION, SOURCE
from fact_filter.training.sample import GOLDEN_RATIO, TRUE_ENERGY, Sample

# FACT points 0.6 degrees beside its source. Regions of up to half that radius do not overlap.
WOBBLE_MM = 0.6 * MM_PER_DEG
MAX_RADIUS_MM = 25.0


@dataclass(frozen=True, eq=False)
class Background:
    """One entry per image."""

    score: np.ndarray
    weight: np.ndarray  # in a cut on the score alone
    theta2_mm2: np.ndarray  # from the nearest region without a source; NaN without a direction
    region_weight: np.ndarray  # one over the number of such regions
    stands_for: np.ndarray  # so many triggers; the two weights include it
    triggers: float
    prescale_variance: float  # what prescaling adds to the variance of `triggers`

    @classmethod
    def of(cls, compiled: CompiledModel, sample: Sample) -> "Background":
        """Where the table names a source, its off regions stand in for the on region. Elsewhere
        all six regions of an imaginary source do."""
        estimates = sample.estimates(compiled)
        positions = stack(estimates, DIRECTION)
        sources = sample.truth(*SOURCE)
        # In a simulation, these columns hold each particle's own direction.
        sources[np.isfinite(sample.truth(TRUE_ENERGY)[:, 0])] = np.nan

        real = theta2_mm2(positions, sources)
        on, *offs = (real < MAX_RADIUS_MM**2).T
        stands_for = sample.weights[sample.has_image].astype(float)
        weight = stands_for * np.where(on, 0, 1 + np.sum(offs, axis=0) / OFF_REGIONS)

        cuts = compiled.model.on_source
        has_off = apart(sources, cuts.radius_mm if cuts else MAX_RADIUS_MM)
        angle = 2 * np.pi * GOLDEN_RATIO * np.arange(len(positions))
        ring = (WOBBLE_MM * np.stack([np.cos(angle), np.sin(angle)], axis=1)).astype(np.float32)
        return cls(
            estimates["score"],
            weight,
            np.where(has_off, real[:, 1:].min(axis=1), theta2_mm2(positions, ring).min(axis=1)),
            stands_for * np.where(has_off, 1 / OFF_REGIONS, ~on / (1 + OFF_REGIONS)),
            stands_for,
            sample.triggers,
            float(np.sum(sample.weights * (sample.weights - 1.0))) / sample.share**2,
        )

    @property
    def has_directions(self) -> bool:
        return bool(np.isfinite(self.theta2_mm2).any())

    @classmethod
    def join(cls, parts: Sequence["Background"]) -> "Background":
        *arrays, triggers, variances = zip(*(vars(part).values() for part in parts), strict=True)
        score, weight, theta2, region_weight, stands_for = map(np.concatenate, arrays)
        return cls(score, weight, theta2, region_weight, stands_for, sum(triggers), sum(variances))
