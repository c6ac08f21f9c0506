"""fact-filter refine"""

from typing import Annotated

import typer

from fact_filter.cli.console import Force, Json, Seed, finish, progress
from fact_filter.cli.option_groups import with_option_groups
from fact_filter.cli.table_options import SiteTables
from fact_filter.cli.training_options import ModelFile, ModelOut


@with_option_groups
def command(
    model: ModelFile,
    tables: SiteTables,
    out: ModelOut,
    penalty: Annotated[
        float | None, typer.Option(help="On moving a leaf. [default: chosen on validation events]")
    ] = None,
    mode: Annotated[
        str, typer.Option(help="Of SGD: hybrid, hogwild, locked, or serial for equal bytes.")
    ] = "hybrid",
    threads: Annotated[int, typer.Option(min=0, max=1024, help="0 for as many as help.")] = 0,
    seed: Seed = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Keep the classifier's splits, fit its leaves to these events, and set new thresholds.

    \b
    fact-filter refine fact.model --signal gamma.h5 --background received/ --out site.model
    """
    from fact_data.publish import check_free
    from fact_filter.model import Model
    from fact_filter.refinement import RefineSettings
    from fact_filter.training.train import refine_model

    check_free(out, force)
    settings = RefineSettings(penalty, mode=mode, threads=threads, seed=seed)
    loaded = Model.load(model)
    with progress("Refining", 2) as advance:
        events, keep = tables.read(loaded)
        advance(1)
        refined = refine_model(loaded, events, keep, settings)
        advance(1)
    refined.model.save(out, force)
    finish(refined.figures, as_json)
