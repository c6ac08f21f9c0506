"""A receiver's folder as pieces to count: each event once, with its true live time and source."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fact_data import PHYSICS, DataError, RunInfo, source_track
from fact_data.run_info import Observatory
from fact_data.sky import known_source
from fact_data.streams import blaming
from fact_data.tables import Table
from fact_filter.analysis import clock
from fact_filter.analysis.counting import COLUMNS, NOISE, Cuts, has_regions, take
from fact_filter.analysis.repeats import Repeats
from fact_filter.analysis.response import Response
from fact_filter.model import CompiledModel, Model, archive
from fact_filter.model.regions import DIRECTION, SOURCE
from fact_filter.receiver.features import read_scored
from fact_filter.receiver.reading import read_info, read_response, summary_files
from fact_filter.receiver.summary_files import read_columns, read_outline

_READ = (*COLUMNS, "marks")  # which format 1 lacks
_VARIANCE = "photoncharge_pedestal_variance"


class Target(NamedTuple):
    """What the telescope looked at."""

    name: str
    simulated: bool
    position: tuple[float, float] | None = None  # right ascension and declination in degrees


class Setup(NamedTuple):
    """What the rows of a piece share. Those of equal setups are added up minute by minute."""

    target: Target
    run: tuple[int, int]  # night and number
    transmission: str  # runs that share a number, as simulated ones do, differ in this
    cuts: tuple[float, float]  # threshold and theta squared
    response: Response | None = None
    site: Observatory = Observatory()
    throughput: float | None = None  # if the run states it


class Piece(NamedTuple):
    setup: Setup
    table: Table  # COLUMNS of rows that have regions


@dataclass
class LeftOut:
    unused_live_time_s: float = 0.0  # no source in view, no off regions for it, or no directions
    repeated_live_time_s: float = 0.0
    marked_events: int = 0  # flashes, floods, and incomplete or invalid events
    untimed_events: int = 0  # counted, but the clock stood still


def _read(path: Path, compiled: CompiledModel | None, left_out: LeftOut) -> Table:
    table = read_scored(path, compiled, _READ) if compiled else read_columns(path, _READ)
    is_format_1 = NOISE not in table
    if is_format_1 and (sky := read_columns(path, [_VARIANCE])):
        table[NOISE] = np.sqrt(np.abs(sky[_VARIANCE]))
    if missing := [name for name in COLUMNS if name not in table]:
        raise DataError(f"{path}: no column named {', '.join(missing)}")
    times, waits_s = table["time_ns"], table["live_time_s"]
    mended_s, untimed = clock.with_stuck_time(times, clock.without_backsteps(times, waits_s))
    left_out.untimed_events += untimed
    # Only the filter of format 1 took the clock at its word.
    table["live_time_s"] = mended_s if is_format_1 else waits_s
    return {name: table[name] for name in _READ if name in table}


def _read_info(run_folder: Path) -> RunInfo:
    document = read_info(run_folder) or {}
    with blaming(run_folder / "run.json"):
        return RunInfo.from_dict(document)


def _by_target(
    table: Table, attributes: Mapping[str, Any], info: RunInfo
) -> Iterator[tuple[Target, Table]]:
    """Split at the run's intervals, and take their dead time off."""
    name, simulated = str(attributes.get("source_name", "")), bool(attributes.get("simulated"))
    index = info.interval_index(table["time_ns"])
    for each in np.flatnonzero(np.bincount(index + 1)) - 1:
        rows, target = take(table, index == each), Target(name, simulated)
        if each >= 0:
            interval = info.intervals[each]
            target = target._replace(name=interval.source_name or name)
            if interval.source_ra_deg is not None and interval.source_dec_deg is not None:
                target = target._replace(position=(interval.source_ra_deg, interval.source_dec_deg))
            if interval.live_share is not None:
                rows = rows | {"live_time_s": rows["live_time_s"] * interval.live_share}
        yield target._replace(position=target.position or known_source(target.name)), rows


def _seconds(table: Table, rows: np.ndarray | slice = slice(None)) -> float:
    return float(table["live_time_s"][rows].sum(dtype=np.float64))


@dataclass
class Folder:
    """`track`, if given, replaces the source positions that were recorded; and `model` the
    estimates, the cuts and the response."""

    path: Path
    cuts: Cuts = field(default_factory=Cuts)
    track: np.ndarray | None = None
    model: Model | None = None

    def __post_init__(self) -> None:
        self.files = summary_files(self.path)
        self.left_out = LeftOut()
        self._responses: dict[str, Response | None] = {}
        self._hindrance = 0  # how far the best table got, as a place in _HINDRANCES

    def pieces(self, advance: Callable[[int], None] = lambda files: None) -> Iterator[Piece]:
        # Of two replays the same one wins whatever their streams are called, and one with a flux.
        found, replaced, compiled = [], {}, None
        if self.model:
            compiled = CompiledModel(self.model, "auto")
            replaced = self.model.cuts._asdict() | {"model": ""}
            self._responses[""] = Response.of(self.model.response)
        for path in self.files:
            attributes = read_outline(path)[0] | replaced
            run = int(attributes["night"]), int(attributes["run_id"])
            model = str(attributes.get("model", ""))
            found.append((run, self._response(path.parent, model) is None, model, path, attributes))
        with tempfile.TemporaryFile() as scratch:
            repeats = Repeats(scratch)
            for run, _, model, path, attributes in sorted(found, key=lambda each: each[:4]):
                table = _read(path, compiled, self.left_out)
                with blaming(path):
                    cuts = self.cuts.for_run(attributes)
                table = self._observing(table, cuts[1])
                if len(table["time_ns"]):
                    new = repeats.are_new((run, bool(attributes.get("simulated"))), table)
                    self.left_out.repeated_live_time_s += _seconds(table, ~new)
                    info = _read_info(path.parent)
                    for target, rows in _by_target(take(table, new), attributes, info):
                        known = self._responses[model], info.site, info.throughput
                        yield Piece(Setup(target, run, str(path.parent), cuts, *known), rows)
                advance(1)
        if self._hindrance < len(_HINDRANCES):
            raise DataError(_HINDRANCES[self._hindrance])

    def _response(self, run_folder: Path, model: str) -> Response | None:
        if self._responses.get(model) is None:
            packed = read_response(run_folder, model)
            try:
                self._responses[model] = Response.of(archive.unpack(packed)[1]) if packed else None
            except ValueError as error:
                raise DataError(f"{run_folder}: the response cannot be read: {error}") from None
        return self._responses[model]

    def _observing(self, table: Table, theta2_deg2: float) -> Table:
        """The rows that can be counted, with their true waits."""
        if self.track is not None:
            positions = source_track.positions(self.track, table["time_ns"])
            table |= dict(zip(SOURCE, positions, strict=True))
        # An event that could not be judged brings no time, and another replay may have it whole.
        marked = (table["trigger_type"] == PHYSICS) & np.isnan(table["score"])
        self.left_out.marked_events += int(marked.sum())
        table = take(table, ~marked | (table["live_time_s"] > 0))

        blind = np.any(table["score"] > 0) and not np.isfinite(table[DIRECTION[0]]).any()
        usable = has_regions(table, theta2_deg2) & (not blind)
        self.left_out.unused_live_time_s += _seconds(table, ~usable)
        passed = len(marked), np.isfinite(table[SOURCE[0]]).any(), not blind, usable.any()
        self._hindrance = max(self._hindrance, [*map(bool, passed), False].index(False))
        return take(table, usable)


_HINDRANCES = (
    "there are no summaries",
    "no event has a source position, as when the pointing is unknown; filter the files again with "
    "their drive logs (--aux), or make a track with `fact-filter track` for `analyze --track`",
    "the filter's model estimated no directions, so there is no on and off",
    "the source is outside the camera, or so near its centre that on and off regions overlap; "
    "a smaller --theta2 may separate them",
)
