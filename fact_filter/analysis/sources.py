"""Gather tables of summaries by source and run. Of the rows, only some times are kept."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fact_data import DataError, source_track
from fact_data.tables import Table
from fact_filter.analysis.counting import Cuts, Selection, select
from fact_filter.analysis.sky_map import SkyMap
from fact_filter.analysis.statistics import OFF_REGIONS
from fact_filter.model.regions import DIRECTION, SOURCE

THETA2_EDGES_DEG2 = np.linspace(0, 0.2, 21)
MAX_SOURCES = 200  # each takes a second to draw
MAX_MINUTES = 2**21  # four years of observing without a pause

RunKey = tuple[int, int]  # night and run id


@dataclass
class Source:
    """All that was counted for one source, across runs and wobble positions."""

    name: str
    simulated: bool
    cuts: set[tuple[float, float]] = field(default_factory=set)
    runs: dict[RunKey, list[tuple[np.ndarray, np.ndarray]]] = field(default_factory=dict)
    theta2: np.ndarray = field(
        default_factory=lambda: np.zeros((1 + OFF_REGIONS, len(THETA2_EDGES_DEG2) - 1), int)
    )
    sky_map: SkyMap = field(default_factory=SkyMap)

    def add(self, run: RunKey, cuts: tuple[float, float], selection: Selection) -> None:
        self.cuts.add(cuts)
        self.runs.setdefault(run, []).append((selection.minutes, selection.counts))
        self.theta2 += [
            np.histogram(region, THETA2_EDGES_DEG2)[0] for region in selection.theta2_deg2.T
        ]
        self.sky_map.add(selection)

    def by_minute(self, runs: Iterable[RunKey]) -> tuple[np.ndarray, np.ndarray]:
        minutes, counts = zip(*(part for run in runs for part in self.runs[run]), strict=True)
        return np.concatenate(minutes), np.concatenate(counts)


class _Repeats:
    """Recognises events seen before, as when a file is replayed twice or a folder is copied."""

    def __init__(self) -> None:
        self._seen: dict[RunKey, list[np.ndarray]] = defaultdict(list)

    def found(self, run: RunKey, selection: Selection) -> bool:
        # All that could be counted twice, and enough of the others to notice their live time.
        sample = selection.observing["time_ns"][selection.observing["event_num"] % 64 == 1]
        times = np.setdiff1d(np.append(selection.candidates["time_ns"], sample), [0])
        if not len(times):
            return False
        near = [old for old in self._seen[run] if old[0] <= times[-1] and times[0] <= old[-1]]
        # Two simulated runs may share a number and, by chance, one time; a repeat shares many.
        if near and np.isin(times, np.concatenate(near)).sum() > len(times) / 100:
            return True
        self._seen[run].append(times)
        return False


@dataclass
class Observations:
    sources: list[Source]
    unused_live_time_s: float  # no source in view, no off regions for it, or no directions
    repeated_live_time_s: float


def gather(
    summaries: Iterable[tuple[Mapping[str, Any], Table]],
    cuts: Cuts,
    track: np.ndarray | None = None,
) -> Observations:
    """`track`, if given, replaces the source positions that were recorded."""
    sources: dict[tuple[str, bool], Source] = {}
    repeats, unused_s, repeated_s = _Repeats(), 0.0, 0.0
    rows, minutes, has_source, lacks_direction = 0, 0, False, False
    for attributes, table in summaries:
        if track is not None:
            table = table | dict(
                zip(SOURCE, source_track.positions(track, table["time_ns"]), strict=True)
            )
        rows += len(table["time_ns"])
        has_source |= bool(np.isfinite(table[SOURCE[0]]).any())
        if np.any(table["score"] > 0) and not np.isfinite(table[DIRECTION[0]]).any():
            lacks_direction = True
            unused_s += table["live_time_s"].sum(dtype=np.float64)
            continue

        run_cuts = cuts.for_run(attributes)
        selection = select(table, *run_cuts)
        used_s = selection.counts["live_time_s"].sum()
        if len(selection.observing["time_ns"]) < len(table["time_ns"]):
            unused_s += table["live_time_s"].sum(dtype=np.float64) - used_s
        run = int(attributes.get("night", 0)), int(attributes.get("run_id", 0))
        if repeats.found(run, selection):
            repeated_s += used_s
        elif len(selection.minutes):
            name = str(attributes.get("source_name", "")) or "Unnamed source"
            key = name, bool(attributes.get("simulated"))
            sources.setdefault(key, Source(*key)).add(run, run_cuts, selection)
            minutes += len(selection.minutes)
        if len(sources) > MAX_SOURCES or minutes > MAX_MINUTES:
            raise DataError(
                f"the summaries are over the limit of {MAX_SOURCES} sources or {MAX_MINUTES} "
                "minutes by the camera's clock; analyse fewer runs at once"
            )

    if not rows:
        raise DataError("there are no summaries")
    if not has_source:
        raise DataError(
            "no event has a source position; make a track for its times with `fact-filter track`, "
            "and give it with --track"
        )
    if lacks_direction and not sources:
        raise DataError("the filter's model estimated no directions, so there is no on and off")
    if not sources:
        raise DataError(
            "the source is outside the camera, or so near its centre that on and off regions "
            "overlap; a smaller --theta2 may separate them"
        )
    return Observations(list(sources.values()), unused_s, repeated_s)
