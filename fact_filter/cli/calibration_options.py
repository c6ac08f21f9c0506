"""The options of the commands that read raw events."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

if TYPE_CHECKING:
    from fact_data import CalibrationFiles
    from fact_filter.chain import Cleaning

Drs = Annotated[Path | None, typer.Option("--drs", help="The night's DRS calibration (.drs.fits).")]
CellTimes = Annotated[
    Path | None, typer.Option("--cell-times", help="DRS time calibration (.time.drs.fits).")
]
Gains = Annotated[
    Path | None, typer.Option("--gains", help="Text file with the 1440 pixels' integral gains.")
]
Delays = Annotated[
    Path | None, typer.Option("--delays", help="Text file with the 1440 pixels' delays in samples.")
]
CleaningModel = Annotated[Path | None, typer.Option(help="Clean with this model's levels.")]


class CalibrationOptions(NamedTuple):
    drs: Drs = None
    cell_times: CellTimes = None
    gains: Gains = None
    delays: Delays = None

    def files(self) -> "CalibrationFiles":
        from fact_data import CalibrationFiles

        return CalibrationFiles(**self._asdict())


def cleaning_of(model: Path | None) -> "Cleaning":
    from fact_filter.chain import STANDARD_CLEANING

    if model is None:
        return STANDARD_CLEANING
    from fact_filter.model import Model

    return Model.load(model).cleaning
