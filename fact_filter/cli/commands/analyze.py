"""fact-filter analyze"""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from fact_filter.cli.console import Force, Json, finish, progress

_PRINTED = (
    "source",
    "simulated",
    "on",
    "off",
    "excess",
    "significance",
    "excess_per_hour",
    "live_time_s",
)


def command(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="What `receive` wrote, or one run of it.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(
            help="A folder for report.html and report.json. Without it, DIR/analysis is refreshed."
        ),
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="Cut at this score, not at the filter's.")
    ] = None,
    theta2: Annotated[
        float | None,
        typer.Option(help="Cut at this squared distance in deg^2, not at the filter's."),
    ] = None,
    track: Annotated[
        Path | None, typer.Option(help="Take the source's position from this table of `track`.")
    ] = None,
    bin_minutes: Annotated[
        int | None,
        typer.Option(min=1, max=10**6, help="The light curve's bins; chosen if not given."),
    ] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Count on and off events by source and run: significance, sky map and light curve.

    \b
    fact-filter analyze received --out crab-report
    """
    from fact_data.source_track import read_track
    from fact_filter.analysis import report
    from fact_filter.analysis.counting import COLUMNS, Cuts
    from fact_filter.analysis.results import results
    from fact_filter.analysis.sources import gather
    from fact_filter.receiver import iter_summaries
    from fact_filter.receiver.reading import summary_files

    files = summary_files(folder)
    if out is None:
        out = folder / "analysis"
        force = force or report.holds_report(out)
    report.check_folder(out, force)
    cuts, rows = Cuts(threshold, theta2), read_track(track) if track else None

    def summaries() -> Iterator[Any]:
        with progress("Summary files", len(files)) as advance:
            for summary in iter_summaries(folder, COLUMNS):
                yield summary
                advance(1)

    figures = results(gather(summaries(), cuts, rows), bin_minutes)
    report.write_report(out, figures, force)
    page = {"page": str(out / report.PAGE)}
    if as_json:
        finish(figures | page, as_json)
        return
    for source in figures["sources"]:
        finish({name: source[name] for name in _PRINTED}, as_json)
        print()
    left_out = ("unused_live_time_s", "repeated_live_time_s")
    finish({name: figures[name] for name in left_out if figures[name]} | page, as_json)
