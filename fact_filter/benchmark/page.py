"""Reports as one HTML page."""

from collections.abc import Iterable, Sequence

from matplotlib.figure import Figure

from fact_filter.benchmark import plots, tables
from fact_filter.benchmark.report import Report
from fact_filter.display.page import Page, format_value


def _headline(report: Report) -> dict[str, str | float | None]:
    chain = report.events_per_second
    if report.machine.emulated:
        return {"Events/s on one core": f"{format_value(chain)} (emulated)"}
    figures: dict[str, str | float | None] = {"Events/s, chain on one core": chain}
    if flat_out := report.load("flat_out"):
        figures["Events/s, whole daemon"] = flat_out.events_per_second
    whose, rate = ("daemon", flat_out.events_per_second) if flat_out else ("chain", chain)
    times = f"{format_value(report.headroom(rate))}\N{MULTIPLICATION SIGN}"
    figures[f"The {whose} against 180 MB/s"] = times
    if stream := report.load("stream"):
        joules = report.joules_per_event("stream")
        figures["Cores at 180 MB/s"] = stream.cpu_cores
        figures["mJ per event at 180 MB/s"] = (
            tables.energy_figure(report, joules and 1e3 * joules) or "not measured"
        )
    return figures


def _add(page: Page, figure: Figure | None, caption: str, contents: Iterable[tables.Table]) -> None:
    if figure:
        page.figure(figure, caption)
    for table in contents:
        page.heading(table.title, 3)
        page.table(table.header, table.rows, figures=table.figures)


def report_page(reports: Sequence[Report]) -> Page:
    titled = tables.by_title(reports)
    if len(titled) == 1:
        page = Page(f"fact-filter on {next(iter(titled))}")
        page.headline(_headline(reports[0]))
    else:
        page = Page(f"fact-filter: {len(titled)} reports side by side")
    for warning in tables.warnings(titled):
        page.note(warning)

    page.heading("Speed")
    page.text(
        "The chain takes a raw event in memory to its verdict. The daemon also receives it from "
        "another process, and stores and sends the results. Rates are medians of the repeats."
    )
    caption = (
        "The dashed line is the camera's 180 MB/s, and the labels are multiples of it. "
        "Whiskers run from the slowest repeat to the fastest."
    )
    _add(page, plots.throughput(titled), caption, tables.speed_tables(titled))
    _add(page, plots.latency(titled), "The time within which events get their verdict.", [])

    page.heading("Energy")
    for title, report in titled.items():
        page.text(f"{title}: {tables.energy_basis(report)}.")
    caption = "Hatched bars are estimates. A meter also sees the process that plays the camera."
    _add(page, plots.energy(titled), caption, tables.energy_tables(titled))

    if any(report.stages_us for report in reports):
        page.heading("Stages")
        caption = "Forests and image features run only for events with an image."
        _add(page, plots.stages(titled), caption, tables.stage_tables(titled))
    if any(report.layouts for report in reports):
        page.heading("Forest layouts")
        caption = "The classifier alone; shorter is faster. The daemon asks for one row at a time."
        _add(page, plots.layouts(titled), caption, tables.layout_tables(titled))

    for table in tables.setup_tables(titled):
        page.heading(table.title)
        page.table(table.header, table.rows)
    return page
