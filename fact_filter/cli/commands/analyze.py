"""fact-filter analyze"""

from pathlib import Path
from typing import Annotated, Any

import typer

from fact_filter.cli.console import Force, Json, finish, progress

_PRINTED = (
    *("on", "off", "excess", "significance", "likelihood_significance"),
    *("excess_per_hour", "live_time_s"),
)

Received = Annotated[
    Path, typer.Argument(metavar="DIR", help="What `receive` wrote, or one run of it.")
]
Threshold = Annotated[float | None, typer.Option(help="Cut at this score, not at the model's.")]
Theta2 = Annotated[
    float | None, typer.Option(help="Cut at this squared distance in deg^2, not at the model's.")
]
OtherModel = Annotated[
    Path | None, typer.Option(help="Judge the events again with this model, and use its response.")
]
Throughput = Annotated[
    float | None,
    typer.Option(
        min=0.1, max=3, help="The share of the simulated light that arrives; else by cosmic rays."
    ),
]


def command(
    folder: Received,
    out: Annotated[
        Path | None,
        typer.Option(
            help="A folder for report.html and report.json. Without it, DIR/analysis is refreshed."
        ),
    ] = None,
    threshold: Threshold = None,
    theta2: Theta2 = None,
    track: Annotated[
        Path | None, typer.Option(help="Take the source's position from this table of `track`.")
    ] = None,
    bin_minutes: Annotated[
        int | None,
        typer.Option(min=1, max=10**6, help="The light curve's bins; chosen if not given."),
    ] = None,
    above_tev: Annotated[float, typer.Option(help="Give fluxes above this energy.")] = 1.0,
    throughput: Throughput = None,
    model: OtherModel = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Give each source's significance, flux, light curve, spectrum and sky map.

    \b
    fact-filter analyze received --out crab-report
    """
    from fact_data.source_track import read_track
    from fact_filter.analysis import report
    from fact_filter.analysis.counting import Cuts
    from fact_filter.analysis.pieces import Folder
    from fact_filter.analysis.results import Options, results
    from fact_filter.analysis.sources import gather
    from fact_filter.model import Model

    options = Options(bin_minutes, above_tev, throughput)
    rows, other = read_track(track) if track else None, Model.load(model) if model else None
    received = Folder(folder, Cuts(threshold, theta2), rows, other)
    if out is None:
        out = folder / "analysis"
        force = force or report.holds_report(out)
    report.check_folder(out, force)
    with progress("Summary files", len(received.files)) as advance:
        sources = gather(received.pieces(advance))
    figures = results(sources, received.left_out, options)
    report.write_report(out, figures, force)
    page = {"page": str(out / report.PAGE)}
    if as_json:
        finish(figures | page, as_json)
    else:
        print_sources(figures | page)


def print_sources(figures: dict[str, Any]) -> None:
    from fact_filter.analysis import wording

    for source in figures["sources"]:
        print(wording.answer(source), *wording.source_notes(source), sep="\n")
        finish({name: source[name] for name in _PRINTED}, as_json=False)
        print()
    for note in wording.folder_notes(figures):
        print(note)
    finish({"page": figures["page"]}, as_json=False)
