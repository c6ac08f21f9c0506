"""fact-filter features"""

from pathlib import Path
from typing import Annotated

import typer

from fact_filter.cli.calibration_options import CellTimes, Delays, Drs, Gains
from fact_filter.cli.console import Force, Json, Seed, finish, progress


def command(
    files: Annotated[list[Path], typer.Argument(help="Raw FITS, zfits, CERES or photon streams.")],
    out: Annotated[Path, typer.Option(help="The table to write: .h5 or .csv.")],
    model: Annotated[Path | None, typer.Option(help="Clean with this model's levels.")] = None,
    drs: Drs = None,
    cell_times: CellTimes = None,
    gains: Gains = None,
    delays: Delays = None,
    seed: Seed = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Run the signal chain on files: one row per event, NaN where there is no image.

    \b
    fact-filter features 20160817_016.fits.fz --drs 20160817_012.drs.fits.gz --out run16.h5
    """
    from dataclasses import asdict

    from fact_data import CalibrationFiles
    from fact_data.tables import TableWriter
    from fact_filter.chain import Cleaning
    from fact_filter.features import survey, write_features
    from fact_filter.model import Model

    calibration = CalibrationFiles(drs, cell_times, gains, delays)
    cleaning = Model.load(model).cleaning if model else Cleaning()
    with TableWriter(out, asdict(cleaning), force) as writer:
        inputs = survey(files)
        with progress("Events", inputs.events) as advance:
            images = write_features(inputs, writer, calibration, cleaning, seed, advance)
    finish({"events": writer.rows, "images": images, "out": str(out)}, as_json)
