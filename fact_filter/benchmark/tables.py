"""The figures of one report or several, as the terminal and the page both show them."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from fact_filter.benchmark.report import Latency, Layout, LoadName, Report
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
EMULATED = (
    "An emulated run shows that the program works. Its times are the emulator's, and say nothing "
    "of the real board."
)
KEPT_UP, UNDISTURBED_CORES = 0.97, 0.9

Cells = Mapping[str, str | float | None]


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    figures: bool = True  # as against words


def _table(title: str, columns: Mapping[str, Cells], figures: bool = True) -> Iterator[Table]:
    """One table with the rows that some column has, or none if there are none."""
    labels = dict.fromkeys(label for cells in columns.values() for label in cells)
    rows = [[label, *(cells.get(label) for cells in columns.values())] for label in labels]
    filled = [list(map(format_value, row)) for row in rows if any(c is not None for c in row[1:])]
    if filled:
        yield Table(title, ["", *columns], filled, figures)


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


def stage_title(stage: str) -> str:
    return _STAGE_TITLES.get(stage, stage)


def _speed(report: Report, name: LoadName) -> Cells:
    if (load := report.load(name)) is None:
        return {}
    rate, latency = load.events_per_second, load.latency_us or Latency()
    has_spread = load.slowest is not None and load.fastest is not None
    # A stream of fixed rate shows no headroom, and neither does an emulator.
    has_headroom = name != "stream" and not report.machine.emulated
    return {
        "Events/s": rate,
        "Slowest repeat": load.slowest if has_spread else None,
        "Fastest repeat": load.fastest if has_spread else None,
        "MB/s": rate * report.event_bytes / 1e6,
        "Times 180 MB/s": report.headroom(rate) if has_headroom else None,
        "Events lost": load.lost,
        "Events forwarded": load.forwarded,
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
    if report.load(name) is None and name not in report.energy.watts:
        return {}
    joules, extra = (report.joules_per_event(name, above_idle) for above_idle in (False, True))
    figures = {
        "Watts": report.energy.watts.get(name),
        "mJ per event": joules and 1e3 * joules,
        "mJ per event, above idle": extra and 1e3 * extra,
        "Events per joule": joules and 1 / joules,
    }
    cells = {label: energy_figure(report, value) for label, value in figures.items()}
    return cells | {"Watts": cells["Watts"] or "not measured"}


def energy_basis(report: Report) -> str:
    energy = report.energy
    if not energy.source:
        return energy.basis
    joint = {"measured": " with ", "estimated": ", not measured, from ", "not measured": ": "}
    return energy.basis + joint[energy.basis] + energy.source


def _stages(report: Report) -> Cells:
    return {stage_title(stage): spent_us for stage, spent_us in report.stages_us.items()}


def _layouts(report: Report, figure: Callable[[Layout], float | None]) -> Cells:
    return {
        name: "not timed" if layout.problem else figure(layout)
        for name, layout in report.layouts.items()
    }


_LAYOUT_FIGURES: dict[str, Callable[[Layout], float | None]] = {
    "One row (µs)": lambda layout: layout.row_us,
    "In a batch (rows/s)": lambda layout: layout.rows_per_second,
    "Size (kB)": lambda layout: layout.kilobytes,
}


def _setup(report: Report) -> Cells:
    machine, model = report.machine, report.model
    starts = [load.start_unix_s for load in report.loads.values() if load.start_unix_s]
    began = f"{datetime.fromtimestamp(min(starts), UTC):%Y-%m-%d %H:%M} UTC" if starts else None
    return {
        "Program": report.program,
        "Times": "emulated" if machine.emulated else "measured",
        "Energy": energy_basis(report),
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


def load_tables(
    reports: Mapping[str, Report], cells: Callable[[Report, LoadName], Cells], title: str
) -> Iterator[Table]:
    """One report has its loads side by side; several have a table for each load."""
    if len(reports) == 1:
        [(heading, report)] = reports.items()
        columns = {load_title: cells(report, name) for name, load_title in LOAD_TITLES.items()}
        yield from _table(f"{title}: {heading}", {t: c for t, c in columns.items() if c})
        return
    for name, load_title in LOAD_TITLES.items():
        yield from _table(f"{title}: {load_title}", {t: cells(r, name) for t, r in reports.items()})


def speed_tables(reports: Mapping[str, Report]) -> Iterator[Table]:
    yield from load_tables(
        reports, lambda r, name: {} if name == "idle" else _speed(r, name), "Speed"
    )
    counted = {t: {"Instructions per event": r.instructions_per_event} for t, r in reports.items()}
    yield from _table("Counted under emulation", counted)


def energy_tables(reports: Mapping[str, Report]) -> Iterator[Table]:
    if any(report.energy.watts for report in reports.values()):
        yield from load_tables(reports, _energy, "Energy")


def stage_tables(reports: Mapping[str, Report]) -> Iterator[Table]:
    yield from _table("Mean time per event (µs)", {t: _stages(r) for t, r in reports.items()})


def layout_tables(reports: Mapping[str, Report]) -> Iterator[Table]:
    if len(reports) == 1:
        [(heading, report)] = reports.items()
        columns = {label: _layouts(report, figure) for label, figure in _LAYOUT_FIGURES.items()}
        yield from _table(f"Forest layouts: {heading}", columns)
        return
    for label, figure in _LAYOUT_FIGURES.items():
        yield from _table(
            f"Forest layouts: {label}", {t: _layouts(r, figure) for t, r in reports.items()}
        )


def setup_tables(reports: Mapping[str, Report]) -> Iterator[Table]:
    yield from _table("Machine and method", {t: _setup(r) for t, r in reports.items()}, False)


def warnings(reports: Mapping[str, Report]) -> Iterator[str]:
    """What a reader must know before comparing."""
    if any(report.machine.emulated for report in reports.values()):
        yield EMULATED
    if len({report.model.digest for report in reports.values()} - {None}) > 1:
        yield "These reports were made with different models."
    for title, report in reports.items():
        stream = report.load("stream")
        if stream and (stream.lost or report.headroom(stream.mean_events_per_second) < KEPT_UP):
            yield f"{title} did not keep up with 180 MB/s while it also played the camera."
        chain = report.load("chain")
        if chain and chain.cpu_cores is not None and chain.cpu_cores < UNDISTURBED_CORES:
            yield f"{title} was busy: the chain got only {chain.cpu_cores:.0%} of a core."
        for name, layout in report.layouts.items():
            if layout.problem:
                yield f"{title}: the layout {name} was not timed: {layout.problem}"
