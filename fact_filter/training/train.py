"""Training from start to end: grow, refine, set the cuts, measure."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from typing import Any

import numpy as np

from fact_filter.analysis.response import measure_response
from fact_filter.model import CompiledModel, Estimator, Model
from fact_filter.refinement import RefineSettings, refine
from fact_filter.training import forests
from fact_filter.training.background import Background
from fact_filter.training.cuts import best_source_cuts, cut_figures, with_cuts
from fact_filter.training.events import Events
from fact_filter.training.quality import Gammas, Ranking
from fact_filter.training.sample import Pair, Sample
from fact_filter.training.settings import TrainSettings

DEFAULTS = TrainSettings()
STEPS = 5  # that `train` reports to `advance`


@dataclass(frozen=True, eq=False)
class Trained:
    """A model, its figures on held-out events, and what its report is drawn from."""

    model: Model
    figures: dict[str, Any]
    ranking: Ranking
    gammas: Gammas


def usual_penalty(model: Model) -> float:
    """One per tree, or more if that suited the model before: leaves that many events have set
    should not follow a few new ones as readily."""
    before = model.provenance.get("refinement_penalty")
    trees = float(model.forests["classifier"].forest.n_trees)
    return before if isinstance(before, float) and trees < before < math.inf else trees


def refine_classifier(
    model: Model, fitted: Pair, validation: Pair | None, settings: RefineSettings
) -> Model:
    """The model with refined leaves. Its cuts no longer apply, until `conclude` sets new ones."""
    classifier = model.forests["classifier"]
    refined = refine(
        classifier.forest,
        *fitted.labelled(classifier.inputs),
        settings,
        validation=validation.labelled(classifier.inputs) if validation else None,
        usual_penalty=usual_penalty(model),
    )
    return replace(
        model,
        forests={**model.forests, "classifier": Estimator(refined.classifier, classifier.inputs)},
        provenance={**model.provenance, "refinement_penalty": refined.penalty},
    )


def _response(compiled: CompiledModel, events: Events) -> dict[str, np.ndarray]:
    samples = events.held_out.signal, events.held_out.background
    if not all("exposure_s" in sample.table for sample in samples):
        return {}
    gammas, background = (sample.scored(compiled, "size", "width") for sample in samples)
    return measure_response(gammas, background, events.spectrum)


def conclude(model: Model, events: Events, keep: float) -> Trained:
    """Set the cuts on held-out events, and measure what they keep."""
    compiled, held_out = CompiledModel(model, "auto"), events.held_out
    model = replace(model, region_threshold=None, response=_response(compiled, events))
    background = Background.of(compiled, held_out.background)
    gammas = Gammas.of(compiled, held_out.signal)
    if not background.has_directions:
        model = replace(model, on_source=None)
    elif np.isfinite(gammas.theta2_mm2).any():
        cuts = best_source_cuts(background, keep, gammas.score, gammas.theta2_mm2)
        model = replace(model, on_source=cuts)
    model = with_cuts(model, background, keep)
    ranking = Ranking.of(model.forests["classifier"], held_out)
    figures = {
        "auc": ranking.auc,
        **gammas.figures(model),
        **cut_figures(model, background),
        "refined": "refinement_penalty" in model.provenance,
        "penalty": model.provenance.get("refinement_penalty"),
        "nodes": sum(estimator.forest.n_nodes for estimator in model.forests.values()),
    }
    model = replace(model, provenance={**model.provenance, "figures": figures})
    return Trained(model, figures, ranking, gammas)


def sky_range(background: Sample) -> tuple[float, float] | None:
    variance = background.table.get("photoncharge_pedestal_variance", np.empty(0))
    variance = variance[np.isfinite(variance) & (variance >= 0)]
    if not len(variance):
        return None
    low, high = np.quantile(variance, [0.005, 0.995])
    return float(low), float(high)


def assemble(
    classifier: Estimator,
    events: Events,
    settings: TrainSettings,
    advance: Callable[[int], None] = lambda steps: None,
) -> Model:
    """Add the direction and energy forests. The model has no cuts yet; `conclude` sets them."""
    seed, jobs = settings.seed, settings.jobs
    direction = forests.fit_direction(events.fitting.signal, settings.direction, seed, jobs)
    advance(1)
    energy = forests.fit_energy(events.training.signal, settings.energy, seed, jobs)
    advance(1)
    return Model(
        {"classifier": classifier, **direction, **energy},
        threshold=1.0,
        cleaning=events.cleaning,
        sky_variance_pe2=sky_range(events.training.background),
        provenance={
            "versions": {name: version(name) for name in ("fact-filter", "scikit-learn")},
            "settings": {name: value for name, value in asdict(settings).items() if name != "jobs"},
            **events.origin,
        },
    )


def train(
    events: Events,
    settings: TrainSettings = DEFAULTS,
    advance: Callable[[int], None] = lambda steps: None,
) -> Trained:
    events = replace(events, direction_inputs=settings.direction.inputs)
    fitted, validation = events.fitting.split_validation()
    classifier = forests.fit_classifier(fitted, settings.classifier, settings.seed, settings.jobs)
    advance(1)
    model = assemble(classifier, events, settings, advance)
    if settings.refine is not None:
        model = max(
            (model, refine_classifier(model, fitted, validation, settings.refine)),
            key=lambda m: Ranking.of(m.forests["classifier"], validation).tail_efficiency(
                settings.keep
            ),
        )
    advance(1)
    trained = conclude(model, events, settings.keep)
    advance(1)
    return trained


def conclude_anew(original: Model, changed: Model, events: Events, keep: float) -> Trained:
    """`conclude` for a model with new leaves, with the original's figures for comparison."""
    provenance = {
        "refinement_penalty": usual_penalty(original),
        **changed.provenance,
        "refined_from": original.digest.hex(),
        "refined_on": dict(events.origin),
    }
    trained = conclude(replace(changed, provenance=provenance), events, keep)
    before = Ranking.of(original.forests["classifier"], events.held_out)
    comparison = {
        "auc_before": before.auc,
        "gamma_efficiency_before": float(before.efficiencies([keep])[0]),
    }
    return replace(trained, figures=trained.figures | comparison)


def refine_model(model: Model, events: Events, keep: float, settings: RefineSettings) -> Trained:
    """Fit a model's leaves to these events, and give it fresh cuts."""
    refined = refine_classifier(model, *events.fitting.split_validation(), settings)
    return conclude_anew(model, refined, events, keep)
