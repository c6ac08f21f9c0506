"""`tune refine` and `tune federation`: searches that keep a model's splits."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from fact_data.streams import blaming
from fact_filter.federation.rounds import Learner, Progress, corrected
from fact_filter.model import Model
from fact_filter.model.predict import check_columns
from fact_filter.refinement import RefineSettings
from fact_filter.training.events import Events
from fact_filter.training.files import read_sample
from fact_filter.training.sample import Pair
from fact_filter.training.train import conclude_anew, usual_penalty
from fact_filter.tuning.campaign import Campaign, summary, winner
from fact_filter.tuning.leaf_tasks import FederationTask, RefinementTask, Validation, problem_of
from fact_filter.tuning.objective import Objective, fingerprint
from fact_filter.tuning.parameters import DEFAULT_SGD, federation_space
from fact_filter.tuning.report import write_report
from fact_filter.tuning.rows import divide
from fact_filter.tuning.space import Parameter, Space
from fact_filter.tuning.study import Study
from fact_filter.tuning.trials import Request, Trial

PASSES = 12
HELD_OUT = 0.25


def _subject(model: Model, pairs: Sequence[Pair], objective: Objective) -> dict[str, Any]:
    digest = model.forests["classifier"].forest.with_link("identity").digest
    return {"model": digest, "events": fingerprint(pairs), "objective": repr(objective)}


def _weights(study: Study, best: Trial) -> np.ndarray:
    if (checkpoint := study.checkpoint(best)) is None:
        raise OSError(f"the checkpoint of the best trial is gone; delete {study.folder}")
    return checkpoint["weights"]


def tune_refinement(
    model: Model,
    events: Events,
    given: Mapping[str, Parameter] | None,
    objective: Objective,
    campaign: Campaign,
) -> tuple[Model, dict[str, Any]]:
    """The model with the best trial's leaves and new cuts, and its figures on held-out events."""
    # `train` makes this same split, so the validation events are new to the trees.
    fitted, validation = events.fitting.split_validation()
    problem, judged = problem_of(model, fitted), Validation.of(model, validation)
    task = RefinementTask(problem, judged, objective, PASSES, campaign.plan.seed)
    plan = replace(campaign.plan, hint=asdict(RefineSettings(penalty=usual_penalty(model))))
    space, subject = Space(given or DEFAULT_SGD), _subject(model, [events.training], objective)
    with replace(campaign, plan=plan).run(task, space, subject) as study:
        best = winner(study)
        trained = conclude_anew(
            model, corrected(model, _weights(study, best)), events, objective.keep
        )
        quality = objective.describe(validation.background.triggers)
        shown = ("auc", "auc_before", "gamma_efficiency", "gamma_efficiency_before")
        write_report(study, best, quality, {name: trained.figures[name] for name in shown})
    return trained.model, trained.figures | summary(study, best, quality)


def read_site(model: Model, signal: Path, background: Path) -> Pair:
    pair = Pair(read_sample([signal]), read_sample([background]))
    for path, sample in ((signal, pair.signal), (background, pair.background)):
        with blaming(path):
            check_columns(model, sample.columns)
    return pair


def tune_federation(
    model: Model,
    sites: Sequence[Pair],
    space_file: Path | None,
    rounds: int,
    objective: Objective,
    campaign: Campaign,
) -> dict[str, Any]:
    """Rehearse a federation of these sites in this process, and find its best settings."""
    learners, judged, held_out = [], [], []
    for site in sites:
        signal, background = site.signal.split(HELD_OUT), site.background.split(HELD_OUT)
        fitted, validation = divide(Pair(signal[0], background[0]))
        learners.append(Learner.of(model, fitted))
        judged.append(Validation.of(model, validation))
        held_out.append(Validation.of(model, Pair(signal[1], background[1])))
    start, seed = Progress.start(model), campaign.plan.seed
    task = FederationTask(learners, judged, start, objective, rounds, seed)
    rows = math.ceil(np.median([learner.rows for learner in learners]))
    space = federation_space(space_file, len(sites), rows)
    subject = _subject(model, sites, objective) | {"rounds of the federation": rounds}
    with campaign.run(task, space, subject) as study:
        best = winner(study)
        figures = {
            name: float(np.mean([site.ranking(weights).auc for site in held_out]))
            for name, weights in (
                ("auc", _weights(study, best)),
                ("auc_with_defaults", task(Request({}), None, 1)[1]["weights"]),
                ("auc_before", start.weights),
            )
        }
        quality = objective.describe(float(np.median([site.triggers[1] for site in judged])))
        write_report(study, best, quality, figures)
    options = best.request.point | {"rounds": rounds}
    flags = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in options.items())
    return figures | {"server_options": flags} | summary(study, best, quality)
