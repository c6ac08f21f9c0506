"""An analysis as a page and as JSON."""

import json
from pathlib import Path

from fact_data.publish import check_free, publish
from fact_filter.analysis import plots
from fact_filter.analysis.results import FORMAT, Figures
from fact_filter.display.page import Page

PAGE, DATA = "report.html", "report.json"


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def _excess(figures: Figures) -> str | None:
    if figures["excess_per_hour"] is None:
        return None
    return f"{figures['excess_per_hour']:,.1f} ± {figures['excess_per_hour_error']:,.1f}"


def _run_cells(run: Figures) -> Figures:
    return {
        "Night": str(run["night"]),
        "Run": str(run["run_id"]),
        "Start (UTC)": run["start"].rstrip("Z").replace("T", " "),
        "Live time": _duration(run["live_time_s"]),
        "Zenith (deg)": run["zenith_deg"],
        "On": run["on"],
        "Off": run["off"],
        "Excess per hour": _excess(run),
        "Significance": f"{run['significance']:.1f}",
    }


def _add_source(page: Page, source: Figures) -> None:
    page.heading(source["source"] + (" (simulated)" if source["simulated"] else ""))
    page.headline(
        {
            "Significance": f"{source['significance']:.1f} \N{GREEK SMALL LETTER SIGMA}",
            "Excess per hour": _excess(source),
            "On": source["on"],
            "Off, in five regions": source["off"],
            "Live time": _duration(source["live_time_s"]),
        }
    )
    cuts = [
        f"score ≥ {cuts['threshold']:.4g} and θ² ≤ {cuts['theta2_deg2']:.3g} deg²"
        for cuts in source["cuts"]
    ]
    page.text(f"Counted with {'; '.join(cuts)}.")
    if len(cuts) > 1:
        page.note(
            "The runs were filtered with different cuts, so their rates differ for that reason "
            "too. --threshold and --theta2 apply the same to all."
        )
    if source["cloudy_live_time_s"]:
        page.note(
            f"During {_duration(source['cloudy_live_time_s'])}, too few cosmic rays came for a "
            "clear sky. That time is included, and its gamma rates are too low."
        )
    page.figure(
        plots.detection(source),
        "Left: the squared distance of gamma-like events from the source; the line is the cut. "
        "Right: the significance in circles the size of the one drawn, before trials.",
    )
    if source["light_curve"]:
        page.figure(
            plots.light_curve(source),
            f"Light curve in bins of {source['bin_minutes']} min, not corrected for zenith angle. "
            "The dashed line is the mean, yellow marks clouds, and grey lines mark gaps in time.",
        )
    page.heading("Runs", 3)
    rows = [_run_cells(run) for run in source["runs"]]
    page.table(list(rows[0]), [list(row.values()) for row in rows], figures=True)


def analysis_page(figures: Figures) -> Page:
    page = Page("On and off analysis")
    page.text(
        "From the summaries of all events, kept or not. Significances follow Li and Ma (1983), "
        "equation 17. Errors are statistical."
    )
    if figures["unused_live_time_s"]:
        page.note(
            f"{_duration(figures['unused_live_time_s'])} of live time is left out: no source was "
            "in view, it was too near the camera's centre to have off regions, or the model "
            "estimated no directions."
        )
    if figures["repeated_live_time_s"]:
        page.note(
            f"{_duration(figures['repeated_live_time_s'])} of live time is left out, because the "
            "same events were recorded more than once."
        )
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
