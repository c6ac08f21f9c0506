"""fact-filter calibrate"""

from pathlib import Path
from typing import Annotated

import typer

from fact_filter.cli.console import Force, Json, finish, progress
from fact_filter.cli.training_options import (
    BackgroundShare,
    ModelFile,
    ModelOut,
    NewKeep,
    keep_or_default,
)


def command(
    model: ModelFile,
    tables: Annotated[
        list[Path], typer.Argument(metavar="TABLE...", help="Tables, or a receiver's folders.")
    ],
    out: ModelOut,
    keep: NewKeep = None,
    background_share: BackgroundShare = 1.0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Set new thresholds from recorded events. A source among them does not tighten the cut.

    \b
    fact-filter calibrate fact.model received/ --keep 1e-4 --out site.model
    """
    from fact_data.publish import check_free
    from fact_filter.model import Model
    from fact_filter.training.calibrate import calibrate

    check_free(out, force)
    loaded = Model.load(model)
    keep = keep_or_default(keep, loaded.keep)
    with progress("Scoring") as advance:
        calibrated, figures = calibrate(loaded, tables, keep, background_share, advance)
    calibrated.save(out, force)
    finish(figures, as_json)
