"""Files of events to one feature table, in flat memory."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

import fact_data
from fact_data import CalibrationFiles, source_track
from fact_data.streams import blaming
from fact_data.tables import Table, TableWriter
from fact_filter.chain import Cleaning
from fact_filter.chain.table import feature_table
from fact_filter.event_files import Recording, open_recording

_SOURCE = ("source_position_x", "source_position_y")
_EVENTS_AT_ONCE = 1024


@dataclasses.dataclass(frozen=True)
class Survey:
    """What a look at each file's beginning tells, before the long work."""

    paths: Sequence[Path]
    events: int | None  # unknown with a photon stream
    optional_columns: list[str]  # that some file has; the others' rows get NaN


def survey(paths: Sequence[Path]) -> Survey:
    events: int | None = 0
    columns: list[str] = []
    for path in paths:
        if fact_data.is_photon_stream(path):
            events = None
            columns += next(iter(fact_data.open_photon_stream(path))).truth
            continue
        with fact_data.open_events(path) as file:
            events = None if events is None else events + len(file)
            columns += [name for event in islice(file, 1) for name in event.truth]
            columns += () if file.source_track is None else _SOURCE
    return Survey(paths, events, list(dict.fromkeys(columns)))


def _chunks(recording: Recording, cleaning: Cleaning) -> Iterator[Table]:
    run, rows = recording.run, _EVENTS_AT_ONCE
    while rows == _EVENTS_AT_ONCE:
        table = feature_table(run, islice(recording.events, _EVENTS_AT_ONCE), cleaning)
        if run.source_track is not None and _SOURCE[0] not in table:
            known = source_track.positions(run.source_track, table["time_ns"])
            table |= dict(zip(_SOURCE, known, strict=True))
        rows = len(table["size"])
        yield table


def write_features(
    inputs: Survey,
    writer: TableWriter,
    files: CalibrationFiles,
    cleaning: Cleaning,
    seed: int,
    advance: Callable[[int], None],
) -> int:
    """Append a row for each event, and return how many have an image."""
    images = 0
    for path in inputs.paths:
        recording = open_recording(path, files, seed)
        with blaming(path):
            for table in _chunks(recording, cleaning):
                rows = len(table["size"])
                for name in inputs.optional_columns:
                    table.setdefault(name, np.full(rows, np.nan if rows else 0))
                writer.append(table)
                images += int(np.isfinite(table["size"]).sum())
                advance(rows)
    return images
