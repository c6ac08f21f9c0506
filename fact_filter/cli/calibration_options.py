"""The options of every command that reads raw events: the fields of CalibrationFiles, in order."""

from pathlib import Path
from typing import Annotated

import typer

Drs = Annotated[
    Path | None,
    typer.Option("--drs", help="DRS calibration (.drs.fits), for files that carry none."),
]
CellTimes = Annotated[
    Path | None, typer.Option("--cell-times", help="DRS time calibration (.time.drs.fits).")
]
Gains = Annotated[
    Path | None, typer.Option("--gains", help="Text file with the 1440 pixels' integral gains.")
]
Delays = Annotated[
    Path | None, typer.Option("--delays", help="Text file with the 1440 pixels' delays in samples.")
]
