"""fact-filter track"""

from pathlib import Path
from typing import Annotated

import typer

from fact_filter.cli.console import Force, Json, finish


def command(
    source: Annotated[
        str, typer.Argument(help='Crab, "Mrk 421", ..., "RA DEC" in degrees, or "h:m:s d:m:s".')
    ],
    out: Annotated[Path, typer.Option(help="The table to write: .csv or .h5.")],
    pointing: Annotated[
        str | None, typer.Option(help="The place in the sky that the telescope follows, likewise.")
    ] = None,
    start: Annotated[
        str | None, typer.Option(help="With --pointing: when it begins, as 2015-01-23T19:45 (UTC).")
    ] = None,
    minutes: Annotated[float, typer.Option(help="With --pointing: for how long.")] = 60,
    pointing_table: Annotated[
        Path | None,
        typer.Option(
            help="Instead: a table of time_ns or time_s, pointing_position_zd and "
            "pointing_position_az."
        ),
    ] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Work out where a source is in the camera: a table of time, x and y. Needs no network.

    \b
    fact-filter track Crab --pointing "84.05 22.47" --start 2015-01-23T19:45 --out crab.csv
    """
    import numpy as np

    from fact_data.camera import MM_PER_DEG
    from fact_data.source_track import write_track
    from fact_data.tables import check_table_path
    from fact_filter.analysis import track

    check_table_path(out, force)
    position = track.parse_position(source)
    if pointing and start and not pointing_table:
        time_s = track.regular_times(start, minutes)
        zenith, azimuth = track.horizontal(track.parse_position(pointing), time_s)
    elif pointing_table and not (pointing or start):
        time_s, zenith, azimuth = track.read_pointing(pointing_table)
    else:
        raise ValueError("give either --pointing and --start, or --pointing-table")
    rows = track.source_track(position, time_s, zenith, azimuth)
    write_track(out, rows, force)
    figures = {
        "rows": len(rows),
        "offset_deg": np.median(np.hypot(rows[:, 1], rows[:, 2])) / MM_PER_DEG,
        "least_zenith_deg": zenith.min(),
        "greatest_zenith_deg": zenith.max(),
        "out": str(out),
    }
    finish(figures, as_json)
