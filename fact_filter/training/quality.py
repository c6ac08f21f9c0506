"""How good a model is, on events that it has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import roc_auc_score

import treeframe
from fact_data.camera import MM_PER_DEG
from fact_filter.model import CompiledModel, Estimator, Model
from fact_filter.model._estimate import theta2_mm2
from fact_filter.model.inputs import stack
from fact_filter.model.regions import DIRECTION, ENERGY, SOURCE
from fact_filter.training.sample import TRUE_ENERGY, Pair, Sample

FACT_THETA2_DEG2 = 0.025
# The fewest background events above a cut for which the efficiency is worth comparing.
STEADY_COUNT = 30


def auc(signal: np.ndarray, background: np.ndarray) -> float:
    scores = np.concatenate([signal, background])
    return float(roc_auc_score(np.arange(len(scores)) < len(signal), scores))


@dataclass(frozen=True, eq=False)
class Ranking:
    """The classifier's output for the images of a pair, and the triggers that they came from."""

    signal: np.ndarray
    background: np.ndarray
    signal_triggers: float
    background_triggers: float

    @classmethod
    def of(cls, classifier: Estimator, pair: Pair) -> "Ranking":
        X, is_signal = pair.labelled(classifier.inputs)
        output = treeframe.compile(classifier.forest).decision_function(X)
        return cls(
            output[is_signal], output[~is_signal], pair.signal.triggers, pair.background.triggers
        )

    @property
    def auc(self) -> float:
        """Among events with an image."""
        return auc(self.signal, self.background)

    def efficiencies(self, keeps: Sequence[float] | np.ndarray) -> np.ndarray:
        """The share of all triggered gammas kept, for each share of all background triggers."""
        falling = np.append(np.sort(self.background)[::-1], [-np.inf])
        kept = (np.asarray(keeps) * self.background_triggers + 1e-6).astype(int)
        first_rejected = falling[np.minimum(kept, len(self.background))]
        below = np.searchsorted(np.sort(self.signal), first_rejected, side="right")
        return (len(self.signal) - below) / self.signal_triggers

    def tail_efficiency(self, keep: float) -> float:
        """The mean efficiency from `keep` to 100 times that, the range that the two modes cut in.

        It starts higher where the sample is too small, so unlike the efficiency at `keep` itself
        it is steady enough to choose between forests.
        """
        most = len(self.background) / self.background_triggers / 2
        least = min(max(keep, STEADY_COUNT / self.background_triggers), most / 4)
        keeps = np.geomspace(least, min(max(100 * keep, 4 * least), most), 16)
        return float(self.efficiencies(keeps).mean())


@dataclass(frozen=True, eq=False)
class Gammas:
    """Estimates beside the truth, for every trigger of a sample. NaN where either is unknown."""

    score: np.ndarray
    has_image: np.ndarray
    theta2_mm2: np.ndarray
    energy_gev: np.ndarray
    true_energy_gev: np.ndarray
    share: float

    @classmethod
    def of(cls, compiled: CompiledModel, sample: Sample) -> "Gammas":
        estimates = sample.scored(compiled)
        return cls(
            estimates["score"],
            sample.has_image,
            theta2_mm2(stack(estimates, DIRECTION), stack(sample.table, SOURCE))[:, 0],
            stack(estimates, [ENERGY])[:, 0],
            stack(sample.table, [TRUE_ENERGY])[:, 0],
            sample.share,
        )

    def kept(self, model: Model) -> np.ndarray:
        return self.score >= model.threshold

    def kept_on_source(self, model: Model) -> np.ndarray | None:
        cuts = model.on_source
        if cuts is None or np.isnan(self.theta2_mm2).all():
            return None
        in_region = (self.score >= cuts.threshold) & (self.theta2_mm2 < cuts.radius_mm**2)
        return in_region | (self.score >= model.cuts.elsewhere_threshold)

    def figures(self, model: Model) -> dict[str, float | None]:
        """Efficiencies are shares of all triggered gammas; resolutions are those of all images."""
        on_source = self.kept_on_source(model)
        theta_deg = np.sqrt(self.theta2_mm2[np.isfinite(self.theta2_mm2)]) / MM_PER_DEG
        truth = np.where(self.true_energy_gev > 0, self.true_energy_gev, np.nan)
        error = np.abs(self.energy_gev / truth - 1)
        error = error[np.isfinite(error)]
        return {
            "gamma_efficiency": float(self.kept(model).mean() * self.share),
            "gamma_efficiency_on_source": (
                None if on_source is None else float(on_source.mean() * self.share)
            ),
            "direction_median_deg": float(np.median(theta_deg)) if len(theta_deg) else None,
            "direction_within_0.025_deg2": (
                float(np.mean(theta_deg**2 < FACT_THETA2_DEG2)) if len(theta_deg) else None
            ),
            "energy_error_68": float(np.quantile(error, 0.68)) if len(error) else None,
        }
