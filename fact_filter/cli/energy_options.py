"""The options with which `bench` and `report` add energy to a report."""

from pathlib import Path
from typing import Annotated, NamedTuple

import typer


class EnergyOptions(NamedTuple):
    """The last arguments of EnergySource."""

    power_log: Annotated[
        Path | None,
        typer.Option(help="An external meter's log (CSV): times, and watts or volts and amperes."),
    ] = None
    power_log_offset: Annotated[
        float, typer.Option(metavar="SECONDS", help="Add this to the log's times.")
    ] = 0
    estimate_watts: Annotated[
        tuple[float, float] | None,
        typer.Option(
            metavar="IDLE BUSY",
            help="Without a meter: estimate from CPU time, and the machine's watts when idle and "
            "with all cores busy.",
        ),
    ] = None
