"""An analysis as a page and as JSON."""

import json
from pathlib import Path

from fact_data.publish import check_free, publish
from fact_filter.analysis import plots, wording
from fact_filter.analysis.results import FORMAT, Figures
from fact_filter.analysis.wording import SIGMA, duration, with_error
from fact_filter.display.page import Page

PAGE, DATA = "report.html", "report.json"


def _run_cells(run: Figures) -> Figures:
    return {
        "Run": f"{run['night']}/{run['run_id']}",
        "Flux (Crab)": with_error(run, "flux_crab"),
        "By counting": f"{run['significance']:.1f}{SIGMA}",
        "Start (UTC)": wording.clock(run["start"]),
        "Excess per hour": with_error(run, "excess_per_hour"),
        "On": run["on"],
        "Off": run["off"],
        "Live time": duration(run["live_time_s"]),
        "Zenith (deg)": run["zenith_deg"],
        "Throughput": run["throughput"] and f"{run['throughput']:.0%}",
    }


def _add_spectrum(page: Page, source: Figures) -> None:
    spectrum = source["spectrum"]
    if spectrum["fitted"]:
        shape = f"an index of {with_error(spectrum, 'index')} at 1 TeV, as fitted"
    else:
        shape = "the shape of the Crab's"
        if spectrum["free_index"]:
            shape += f"; a free index would be {with_error(spectrum, 'free_index')}"
    page.figure(
        plots.spectrum(source),
        f"The spectrum, with arrows for upper limits at 95%. The flux is for {shape}.",
    )
    page.text(
        f"Air and optics are taken to pass {source['throughput']:.0%} as much light as in the "
        "simulation, and energies and fluxes are corrected for it. Errors are "
        "statistical. The response is simulated, and may itself be wrong by about 30% in flux, "
        "15% in energy and 0.15 in the index."
    )


def _add_source(page: Page, source: Figures) -> None:
    page.heading(wording.title(source))
    for note in wording.source_notes(source):
        page.note(note)
    flux = {"Flux (Crab)": with_error(source, "flux_crab")}
    page.headline(
        {
            "Significance": f"{source['likelihood_significance']:.1f}{SIGMA}",
            "By counting alone": f"{source['significance']:.1f}{SIGMA}",
            **(flux if source["spectrum"] else {}),
            "Excess per hour": with_error(source, "excess_per_hour"),
            "Live time": duration(source["live_time_s"]),
        }
    )
    cuts = [
        f"a score of at least {cuts['threshold']:.3g} and θ² up to {cuts['theta2_deg2']:.3g} deg²"
        for cuts in source["cuts"]
    ]
    page.text(
        f"With {'; or '.join(cuts)}, there are {source['on']:,} events on the source and "
        f"{source['off']:,} in five off regions of the same size. The significance also weighs "
        "each event near the source by how much it looks like one of its gammas."
    )
    if source["light_curve"]:
        what = "Flux" if source["spectrum"] else "Excess, not corrected for zenith angle or sky,"
        page.figure(
            plots.light_curve(source),
            f"{what} in bins of {source['bin_minutes']} min. The dashed line is the mean, yellow "
            "marks clouds, and grey lines mark gaps in time.",
        )
    if source["spectrum"]:
        _add_spectrum(page, source)
    page.figure(
        plots.theta2(source),
        "The squared distance of gamma-like events from the source. The line is the cut.",
    )
    page.figure(
        plots.sky_map(source),
        f"The significance in circles like the one drawn. Chance gives spots of 3{SIGMA}.",
    )
    page.heading("Runs", 3)
    rows = [_run_cells(run) for run in source["runs"]]
    names = [name for name in rows[0] if any(row[name] is not None for row in rows)]
    page.table(names, [[row[name] for name in names] for row in rows], figures=True)


def analysis_page(figures: Figures) -> Page:
    page = Page("Source report")
    for source in figures["sources"]:
        page.answer(wording.answer(source))
    for note in wording.folder_notes(figures):
        page.note(note)
    for source in figures["sources"]:
        _add_source(page, source)
    return page


def holds_report(folder: Path) -> bool:
    """Whether an earlier analysis wrote the files there."""
    data = folder / DATA
    if not data.is_file():
        return False
    with data.open("rb") as file:
        return FORMAT.encode() in file.read(64)


def check_folder(folder: Path, overwrite: bool) -> None:
    for name in PAGE, DATA:
        check_free(folder / name, overwrite)


def write_report(folder: Path, figures: Figures, overwrite: bool) -> None:
    page = analysis_page(figures)
    with publish(folder / DATA, overwrite) as draft:
        draft.write_text(json.dumps(figures, allow_nan=False) + "\n", encoding="utf-8")
        page.save(folder / PAGE, overwrite)
