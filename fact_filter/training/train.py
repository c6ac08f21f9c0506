"""Training from start to end: divide the events, grow, refine, set the cuts, measure."""

import math
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from importlib.metadata import version
from typing import Any

import numpy as np

from fact_data.errors import DataError
from fact_filter.chain import STANDARD_CLEANING, Cleaning
from fact_filter.model import CompiledModel, Estimator, Model
from fact_filter.refinement import RefineSettings, refine
from fact_filter.training import forests
from fact_filter.training.background import Background
from fact_filter.training.cuts import best_source_cuts, cut_figures, triggers_needed, with_cuts
from fact_filter.training.quality import Gammas, Ranking
from fact_filter.training.sample import Pair, Sample
from fact_filter.training.settings import TrainSettings

DEFAULTS = TrainSettings()
MIN_IMAGES = 100
LEAST_HELD_OUT, MOST_HELD_OUT = 0.25, 0.6
ENOUGH_TO_FIT = 50_000  # images; beyond that, events do more for the threshold than for the trees
STEPS = 5  # that `train` reports to `advance`


@dataclass(frozen=True, eq=False)
class Events:
    """What a model is fitted to, and what its cuts are set and measured on."""

    training: Pair
    held_out: Pair
    cleaning: Cleaning = STANDARD_CLEANING
    origin: Mapping[str, Any] = field(default_factory=dict)  # for the model's provenance

    @cached_property
    def fitting(self) -> Pair:
        """The training events that classifier and direction are fitted to."""
        return Pair(self.training.signal.pointing(), self.training.background)

    @classmethod
    def divide(cls, pair: Pair, keep: float, most_held_out: float = MOST_HELD_OUT) -> "Events":
        """Hold out a quarter, or more of the background if `keep` needs it or it can be spared."""
        for name, sample in (("signal", pair.signal), ("background", pair.background)):
            if len(sample.inputs) < MIN_IMAGES:
                raise DataError(
                    f"the {name} has {len(sample.inputs)} physics triggers with an image; "
                    f"at least {MIN_IMAGES} are needed"
                )
        needed, triggers = triggers_needed(keep), pair.background.triggers
        spare = 1 - ENOUGH_TO_FIT / len(pair.background.inputs)
        share = min(max(3 * needed / triggers, spare, LEAST_HELD_OUT), most_held_out)
        signal, background = pair.signal.split(LEAST_HELD_OUT), pair.background.split(share)
        if background[1].triggers < needed:
            # A tenth more, since the split is by chance.
            total = math.ceil(1.1 * needed / most_held_out)
            raise DataError(
                f"keeping {keep:g} needs about {total:,} background triggers, so that {needed:,} "
                f"can be held out to set the threshold, but there are {triggers:,.0f}; "
                "give more, or raise --keep"
            )
        parts = [Pair(*samples) for samples in zip(signal, background, strict=True)]
        events = cls(parts[0], parts[1], origin={"held_out_share": share})
        for part in (events.held_out, *events.fitting.split_validation()):
            if not (len(part.signal.inputs) and len(part.background.inputs)):
                raise DataError("the tables repeat a few events; training needs distinct ones")
        return events


@dataclass(frozen=True, eq=False)
class Trained:
    """A model, its figures on held-out events, and what its report is drawn from."""

    model: Model
    figures: dict[str, Any]
    ranking: Ranking
    gammas: Gammas


def refine_classifier(
    model: Model, fitted: Pair, validation: Pair, settings: RefineSettings
) -> Model:
    """The model with refined leaves. Its cuts no longer apply, until `conclude` sets new ones."""
    classifier = model.forests["classifier"]
    refined = refine(
        classifier.forest,
        *fitted.labelled(classifier.inputs),
        settings,
        logistic=model.logistic,
        validation=validation.labelled(classifier.inputs),
    )
    return replace(
        model,
        forests={**model.forests, "classifier": Estimator(refined.forest, classifier.inputs)},
        logistic=True,
        provenance={**model.provenance, "refinement_penalty": refined.penalty},
    )


def conclude(model: Model, held_out: Pair, keep: float) -> Trained:
    """Set the cuts on held-out events, and measure what they keep."""
    compiled = CompiledModel(model, "auto")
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
        "refined": model.logistic,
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
    logistic: bool = False,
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
        logistic=logistic,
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
    trained = conclude(model, events.held_out, settings.keep)
    advance(1)
    return trained


def conclude_anew(original: Model, changed: Model, events: Events, keep: float) -> Trained:
    """`conclude` for a model with new leaves, with the original's figures for comparison."""
    provenance = {
        **changed.provenance,
        "refined_from": original.digest.hex(),
        "refined_on": dict(events.origin),
    }
    trained = conclude(replace(changed, provenance=provenance), events.held_out, keep)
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
