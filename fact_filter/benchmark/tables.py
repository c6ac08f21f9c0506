"""The figures of one report or several, as the terminal and the page both show them."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple, TypeVar

from fact_filter.benchmark.report import Latency, LoadName, Report
from fact_filter.display.page import format_value

LOAD_TITLES: dict[LoadName, str] = {
    "idle": "Idle",
    "chain": "Chain, one core",
    "all_cores": "Chain, all cores",
    "stream": "Daemon at 180 MB/s",
    "flat_out": "Daemon flat out",
}
_STAGE_TITLES = {
    "start_cells": "Start cells",
    "baseline": "Common baseline",
    "screening": "Screening all pixels",
    "cleaning": "Extraction and cleaning",
    "hillas": "Image features",
    "sky": "Sky features",
    "derived": "Derived features",
    "forests": "Forests and verdict",
}
_LAYOUT_TITLES = {
    "row_us": "One row (µs)",
    "rows_per_second": "In a batch (rows/s)",
    "kilobytes": "Size (kB)",
}

Reports = Mapping[str, Report]
Cells = Mapping[str, str | float | None]
_Key = TypeVar("_Key")


class Table(NamedTuple):
    subject: str  # what sets it apart from others on its topic
    header: list[str]
    rows: list[list[str]]
    figures: bool = True  # as against words


def _table(columns: Mapping[str, Cells], subject: str = "", figures: bool = True) -> list[Table]:
    """One table without its empty rows and columns, or none if nothing is left."""
    labels = dict.fromkeys(label for cells in columns.values() for label in cells)
    filled = {t: cells for t, cells in columns.items() if set(cells.values()) - {None}}
    rows = [
        [label, *(format_value(cells.get(label)) for cells in filled.values())]
        for label in labels
        if any(cells.get(label) is not None for cells in filled.values())
    ]
    return [Table(subject, ["", *filled], rows, figures)] if rows else []


def by_title(reports: Sequence[Report]) -> dict[str, Report]:
    """Give each report a heading of its own, which says if it was emulated."""
    names = Counter(report.machine.name for report in reports)
    titled: dict[str, Report] = {}
    for number, report in enumerate(reports, 1):
        name = report.machine.name
        title = name[:40] + (f", {report.program[:24]}" if names[name] > 1 else "")
        mark = " (emulated)" if report.machine.emulated else ""
        while title + mark in titled or not title:
            title += f" #{number}"
        titled[title + mark] = report
    return titled


def times(factor: float) -> str:
    return f"{format_value(factor)}\N{MULTIPLICATION SIGN}"


def stage_title(stage: str) -> str:
    return _STAGE_TITLES.get(stage, stage)


def _speed(report: Report, name: LoadName) -> Cells:
    if name == "idle" or (load := report.load(name)) is None:
        return {}
    rate, latency = load.events_per_second, load.latency_us or Latency()
    has_spread = load.repeats != 1
    # A stream of fixed rate shows no headroom, and neither does an emulator.
    has_headroom = name != "stream" and not report.machine.emulated
    return {
        "Events/s": rate,
        "Slowest repeat": load.slowest if has_spread else None,
        "Fastest repeat": load.fastest if has_spread else None,
        "Repeats": load.repeats,
        "MB/s": rate * report.event_bytes / 1e6,
        "Times 180 MB/s": report.headroom(rate) if has_headroom else None,
        "Events lost": load.lost,
        "Events kept": load.forwarded,
        "Latency, median (µs)": latency.p50,
        "Latency, 90% (µs)": latency.p90,
        "Latency, 99% (µs)": latency.p99,
        "Latency, longest (µs)": latency.max,
        "CPU (cores)": load.cpu_cores,
        "Peak memory (MB)": load.memory_mb,
    }


def energy_figure(report: Report, value: float | None) -> str | None:
    """The one way that an energy figure becomes text, so that no estimate goes unmarked."""
    if value is None:
        return None
    return format_value(value) + (" (estimate)" if report.energy.basis == "estimated" else "")


def _energy(report: Report, name: LoadName) -> Cells:
    joules, extra = (report.joules_per_event(name, above_idle) for above_idle in (False, True))
    figures = {
        "Watts": report.energy.watts.get(name),
        "mJ per event": joules and 1e3 * joules,
        "mJ per event, above idle": extra and 1e3 * extra,
        "Events per joule": joules and 1 / joules,
    }
    return {label: energy_figure(report, value) for label, value in figures.items()}


def _stages(report: Report, _: None) -> Cells:
    return {stage_title(stage): spent_us for stage, spent_us in report.stages_us.items()}


def _layouts(report: Report, figure: str) -> Cells:
    return {name: getattr(layout, figure) for name, layout in report.layouts.items()}


def _setup(report: Report) -> Cells:
    machine, model = report.machine, report.model
    starts = [load.start_unix_s for load in report.loads.values() if load.start_unix_s]
    began = f"{datetime.fromtimestamp(min(starts), UTC):%Y-%m-%d %H:%M} UTC" if starts else None
    return {
        "Program": report.program,
        "Times": "emulated" if machine.emulated else "measured",
        "Date": began,
        "CPU": machine.cpu,
        "Architecture": machine.architecture,
        "Vector code": machine.instruction_set,
        "Cores": machine.cores,
        "Memory (MB)": machine.memory_mb,
        "System": machine.system,
        "Compiler": machine.compiler,
        "Camera link": report.transport,
        "Daemon's workers": report.workers,
        "Events": report.data,
        "Bytes per event": report.event_bytes,
        "Model": model.origin,
        "Model's digest": model.digest and model.digest[:16],
        "Classifier's trees": model.trees,
        "Classifier's nodes": model.nodes,
        "Classifier's layout": model.layout,
    }


def overview(report: Report) -> Cells:
    """The few figures that most readers came for."""
    if report.machine.emulated:
        return {"Chain, events/s": f"{format_value(report.events_per_second)} (emulated)"}
    figures: dict[str, str | float | None] = {"Chain, events/s": report.events_per_second}
    if flat_out := report.load("flat_out"):
        figures["Daemon, events/s"] = flat_out.events_per_second
        figures["Daemon's headroom"] = times(report.headroom(flat_out.events_per_second))
    stream = report.load("stream")
    if stream and stream.cpu_cores is not None:
        figures["CPU at 180 MB/s"] = f"{stream.cpu_cores:.0%} of a core"
    joules = report.joules_per_event("stream" if stream else "chain")
    label = "mJ per event at 180 MB/s" if stream else "mJ per event, chain"
    return figures | {label: energy_figure(report, joules and 1e3 * joules) or "not measured"}


def _side_by_side(
    reports: Reports, cells: Callable[[Report, _Key], Cells], subjects: Mapping[_Key, str]
) -> Iterator[Table]:
    """One report has a column for each subject; several have a table for each."""
    if len(reports) == 1:
        [report] = reports.values()
        yield from _table({subject: cells(report, key) for key, subject in subjects.items()})
    else:
        for key, subject in subjects.items():
            yield from _table({title: cells(r, key) for title, r in reports.items()}, subject)


def overview_tables(reports: Reports) -> list[Table]:
    return _table({title: overview(report) for title, report in reports.items()})


def speed_tables(reports: Reports) -> Iterator[Table]:
    yield from _side_by_side(reports, _speed, LOAD_TITLES)
    counted = {t: {"Instructions per event": r.instructions_per_event} for t, r in reports.items()}
    yield from _table(counted, "Counted under emulation")


def energy_tables(reports: Reports) -> Iterator[Table]:
    return _side_by_side(reports, _energy, LOAD_TITLES)


def stage_tables(reports: Reports) -> Iterator[Table]:
    return _side_by_side(reports, _stages, {None: "Mean per event (µs)"})


def layout_tables(reports: Reports) -> Iterator[Table]:
    return _side_by_side(reports, _layouts, _LAYOUT_TITLES)


def setup_tables(reports: Reports) -> list[Table]:
    return _table({title: _setup(report) for title, report in reports.items()}, figures=False)
