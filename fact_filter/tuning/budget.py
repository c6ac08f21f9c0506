"""Limits hold for the whole model, so its direction and energy forests get a part of them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TypeVar

from fact_filter.model import Estimator
from fact_filter.training.events import Events
from fact_filter.training.forests import fit_classifier, fit_direction, fit_energy
from fact_filter.training.sample import Pair
from fact_filter.training.settings import ForestSettings, TrainSettings
from fact_filter.training.train import Trained, assemble, conclude, refine_classifier
from fact_filter.tuning.forest_task import TIMED_ROWS, Clock, cost_of
from fact_filter.tuning.objective import NO_LIMIT, Cost

MOST_FOR_OTHERS = 0.5  # of each limit
MANIFEST_BYTES = 6000  # ample for a model's names, cuts and provenance
Fitted = TypeVar("Fitted")


def cost_of_all(forests: Mapping[str, Estimator], pair: Pair, clock: Clock) -> Cost:
    background = pair.background
    costs = [
        cost_of(each.forest, background.rows(each.inputs)[:TIMED_ROWS], clock)
        for each in forests.values()
    ]
    return Cost(sum(cost.microseconds for cost in costs), sum(cost.bytes for cost in costs))


def _shrunk(settings: ForestSettings, load: float) -> ForestSettings:
    """Fewer trees, and smaller ones once they are few."""
    if settings.trees >= 8 * load or settings.max_leaves is None:
        return replace(settings, trees=max(int(settings.trees / load), 1))
    root = math.sqrt(load)
    trees, leaves = int(settings.trees / root), int(settings.max_leaves / root)
    return replace(settings, trees=max(trees, 1), max_leaves=max(leaves, 2))


def _shrink_until_within(
    settings: TrainSettings,
    roles: tuple[str, ...],
    fit: Callable[[TrainSettings], tuple[Fitted, Cost]],
    limit: Cost,
) -> tuple[TrainSettings, Fitted, Cost]:
    while True:
        fitted, cost = fit(settings)
        if (load := cost.load(limit)) <= 1:
            return settings, fitted, cost
        smaller = {role: _shrunk(getattr(settings, role), load) for role in roles}
        if replace(settings, **smaller) == settings:  # type: ignore[arg-type]
            raise ValueError(
                f"the limits are too tight: at their smallest, the {' and '.join(roles)} forests "
                f"still take {cost.microseconds:.3g} microseconds and {cost.bytes:,.0f} bytes, "
                f"{load:.2g} times what is left for them"
            )
        settings = replace(settings, **smaller)  # type: ignore[arg-type]


def _other_forests(pair: Pair, settings: TrainSettings) -> dict[str, Estimator]:
    seed, jobs = settings.seed, settings.jobs
    direction = fit_direction(
        pair.signal.pointing(settings.direction.inputs), settings.direction, seed, jobs
    )
    return direction | fit_energy(pair.signal, settings.energy, seed, jobs)


def apportion(
    pair: Pair, settings: TrainSettings, limit: Cost, clock: Clock
) -> tuple[TrainSettings, Cost]:
    """Settings whose direction and energy forests fit their part, and what is left."""
    if limit == NO_LIMIT:
        return settings, limit
    if limit.bytes <= 2 * MANIFEST_BYTES:
        raise ValueError(f"the limits are too tight: allow over {2 * MANIFEST_BYTES:,} bytes")

    def fit(trying: TrainSettings) -> tuple[None, Cost]:
        return None, cost_of_all(_other_forests(pair, trying), pair, clock)

    for_forests = limit - Cost(0, MANIFEST_BYTES)
    part = for_forests.scaled(MOST_FOR_OTHERS)
    settings, _, cost = _shrink_until_within(settings, ("direction", "energy"), fit, part)
    return settings, for_forests - cost


def _train(events: Events, settings: TrainSettings, limit: Cost) -> Trained:
    """As `train`, but the search has decided whether to refine."""
    fitted, validation = events.fitting.split_validation()
    classifier = fit_classifier(fitted, settings.classifier, settings.seed, settings.jobs)
    model = assemble(classifier, events, settings)
    if settings.refine is not None:
        model = refine_classifier(model, fitted, validation, settings.refine)
    trained = conclude(model, events, settings.keep)
    if sum(array.nbytes for array in trained.model.response.values()) > limit.bytes / 4:
        return replace(trained, model=replace(trained.model, response={}))  # trees come first
    return trained


def train_within(
    events: Events, settings: TrainSettings, limit: Cost, clock: Clock
) -> tuple[Trained, Cost]:
    """Train on all events. Trees grow larger on these than in the search, and may have to go."""

    def fit(trying: TrainSettings) -> tuple[Trained, Cost]:
        trained = _train(events, trying, limit)
        timed = cost_of_all(trained.model.forests, events.held_out, clock)
        return trained, Cost(timed.microseconds, len(trained.model.to_bytes()))

    return _shrink_until_within(settings, ("classifier", "direction", "energy"), fit, limit)[1:]
