"""fact-filter tune refine, and tune federation"""

from pathlib import Path
from typing import Annotated

import typer

from fact_filter.cli import tuning_options as options
from fact_filter.cli.console import Json, finish
from fact_filter.cli.option_groups import with_option_groups
from fact_filter.cli.table_options import SiteTables
from fact_filter.cli.training_options import (
    ModelFile,
    ModelOut,
    NewKeep,
    keep_or_default,
)


@with_option_groups
def run_refine(
    model: ModelFile,
    tables: SiteTables,
    out: ModelOut,
    objective: options.Objective = "efficiency",
    trials: options.Trials = 24,
    strategy: options.Strategy = "hybrid",
    study: options.StudyFolder = None,
    *,
    search: options.Search,
    as_json: Json = False,
) -> None:
    """Keep a model's splits, and search the settings of the SGD that fits its leaves.

    \b
    fact-filter tune refine fact.model --signal gamma.h5 --background received/ --strategy pbt \\
        --out site.model
    """
    from fact_data.publish import check_free

    check_free(out, search.force)
    campaign = search.campaign(study or Path(f"{out}.study"), strategy, trials, "leaf_tasks")

    from fact_filter.model import Model
    from fact_filter.tuning.objective import Objective
    from fact_filter.tuning.parameters import SGD
    from fact_filter.tuning.space_file import read_space
    from fact_filter.tuning.tune_leaves import tune_refinement

    loaded, given = Model.load(model), read_space(search.space, SGD) if search.space else None
    events, keep = tables.read(loaded)
    refined, figures = tune_refinement(loaded, events, given, Objective(objective, keep), campaign)
    refined.save(out, search.force)
    finish({**figures, "model": str(out)}, as_json)


@with_option_groups
def run_federation(
    model: ModelFile,
    signal: Annotated[list[Path], typer.Option(metavar="TABLE", help="Gammas: once per site.")],
    background: Annotated[
        list[Path], typer.Option(metavar="TABLE", help="Background: once per site, in that order.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Trials and report; resumed.")],
    federation_rounds: Annotated[int, typer.Option(min=1, help="That the links can afford.")] = 10,
    keep: NewKeep = None,
    objective: options.Objective = "auc",
    trials: options.Trials = 12,
    strategy: options.Strategy = "halving",
    *,
    search: options.Search,
    as_json: Json = False,
) -> None:
    """Rehearse a federation on tables that stand for its sites, and search its settings.

    \b
    fact-filter tune federation fact.model --signal a-gamma.h5 --background a-proton.h5 \\
        --signal b-gamma.h5 --background b-proton.h5 --out federation.study
    """
    if not 2 <= len(signal) == len(background):
        raise ValueError("give --signal and --background once for each of at least two sites")
    if strategy == "pbt":
        raise ValueError("a federation needs fixed settings, which pbt does not give; try halving")
    campaign = search.campaign(out, strategy, trials, "leaf_tasks")

    from fact_filter.model import Model
    from fact_filter.tuning.objective import Objective
    from fact_filter.tuning.tune_leaves import read_site, tune_federation

    loaded = Model.load(model)
    aim = Objective(objective, keep_or_default(keep, loaded.keep))
    sites = [read_site(loaded, *paths) for paths in zip(signal, background, strict=True)]
    finish(tune_federation(loaded, sites, search.space, federation_rounds, aim, campaign), as_json)
