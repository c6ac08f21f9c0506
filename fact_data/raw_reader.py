"""Read raw events: from the camera (.fits, .fits.gz, .fits.fz), from CERES, or written by us."""

import logging
import math
from collections.abc import Generator, Iterator
from functools import cached_property
from io import BufferedReader
from os import PathLike
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote
from weakref import WeakSet

import numpy as np

from fact_data import calibration_files, ceres
from fact_data.calibration import Calibration, CalibrationFiles
from fact_data.camera import N_CELLS, N_PIXELS, SOFT_ID
from fact_data.errors import DataError
from fact_data.event import Event, Run
from fact_data.fits.header import Header, tables
from fact_data.fits.read import Row, cell, rows, whole_table
from fact_data.raw_writer import FORMAT_VERSION
from fact_data.streams import Stream, blaming, open_stream

_log = logging.getLogger(__name__)


def _unsigned(row: Row, name: str, count: int = 1) -> list[int]:
    """The camera stores its unsigned counters as if they were signed."""
    values = cell(row, name, count)
    if values.dtype.kind == "i":
        return values.view(f"u{values.itemsize}").tolist()
    if not ((values >= 0) & (values < 2**63)).all():
        raise DataError(f"column {name} holds {values[0]}, which is no count")
    return values.astype(np.int64).tolist()


def _time_ns(row: Row) -> int:
    if "timens" in row:
        (time_ns,) = _unsigned(row, "TimeNs")
        return time_ns - 2**64 if time_ns >= 2**63 else time_ns
    if "unixtimeutc" not in row:
        return 0
    seconds, microseconds = _unsigned(row, "UnixTimeUTC", 2)
    if max(seconds, microseconds) >= 2**32:
        raise DataError(f"column UnixTimeUTC holds {seconds} s and {microseconds} us")
    return seconds * 10**9 + microseconds * 1000


def _numbers(row: Row) -> dict[str, Any]:
    return {
        name: values.item()
        for name, values in row.items()
        if values.size == 1 and values.dtype.kind != "S"
    }


def _find_events(stream: Stream) -> tuple[Header, np.ndarray | None]:
    """The header of the events, and the offsets that zfits subtracted from them."""
    offsets, names = None, []
    for header in tables(stream):
        names.append(header.name)
        if header.name.lower() == "zdrscelloffsets":
            offsets = cell(whole_table(stream, header), "OffsetCalibration", N_PIXELS, N_CELLS)
            if offsets.dtype != np.int16:
                raise DataError("column OffsetCalibration must hold 16-bit integers")
        elif header.name.lower() == "events":
            return header, offsets if header.compressed else None
    raise DataError(f"no table named Events; it has {', '.join(names) or 'no tables'}")


def _count_samples(header: Header) -> int:
    columns = {column.name: column for column in header.columns()}
    for name in "Data", "StartCellData":
        column = columns.get(name.lower())
        if not column or (column.dtype, column.scale, column.zero) != (np.int16, 1, 0):
            raise DataError(f"Events has no column {name} of signed 16-bit integers")
    count = columns["data"].count
    n_samples = header.count("NROI", count // N_PIXELS)
    if columns["startcelldata"].count != N_PIXELS or header.count("NPIX", N_PIXELS) != N_PIXELS:
        raise DataError(f"these events are not from a camera of {N_PIXELS} pixels")
    if count != N_PIXELS * n_samples:
        raise DataError(f"column Data has {count} values, not {N_PIXELS} x {n_samples}")
    if not 1 <= n_samples <= N_CELLS:
        raise DataError(f"{n_samples} samples per pixel; the camera reads 1 to {N_CELLS}")
    return n_samples


class EventFile:
    """A file's events, in CHID order. Each iteration streams them anew, in flat memory.

    Checksums cover whole tables, so damage may show only as a DataError after the last event.
    """

    def __init__(self, path: Path, files: CalibrationFiles) -> None:
        self.path, self._files = path, files
        self._iterators: WeakSet[Generator[Event, None, None]] = WeakSet()
        with blaming(path), open_stream(path) as stream:
            header, self._offsets = _find_events(stream)
            if header.get("FFVERS", FORMAT_VERSION) != FORMAT_VERSION:
                raise DataError(f"format {header.get('FFVERS')} needs a newer fact-filter")
            self._header = header
            self.n_samples = _count_samples(header)
            self._length = header.n_rows
            end = header.data_start + header.data_bytes
            if isinstance(stream, BufferedReader) and (size := path.stat().st_size) < end:
                raise DataError(f"truncated: it has {size} bytes, but its events end at {end}")
        self._from_ceres = header.text("CREATOR").lower() == "ceres" or (
            header.get("ISMC") is True and header.get("FFVERS") is None
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for iterator in list(self._iterators):
            iterator.close()

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Event]:
        return self.starting_at(0)

    def starting_at(self, index: int) -> Iterator[Event]:
        """The events from this position on, without decoding those before."""
        iterator = self._events(index)
        self._iterators.add(iterator)
        return iterator

    def _events(self, start: int) -> Generator[Event, None, None]:
        with blaming(self.path), open_stream(self.path) as stream:
            truth = self._own_table("Truth", "HASTRUTH")
            if any(len(values) != len(self) for values in truth.values()):
                raise DataError("the tables Truth and Events differ in length")
            # Walking on to the end shows rows that the header does not count, and lets gzip
            # verify its own checksum.
            for header in tables(stream):
                if header.data_start != self._header.data_start:
                    continue
                for index, row in enumerate(rows(stream, header, start, self._offsets), start):
                    yield self._event(row, _numbers({name: truth[name][index] for name in truth}))

    def _event(self, row: Row, truth: dict[str, float]) -> Event:
        samples, start_cells = row["data"].reshape(N_PIXELS, -1), row["startcelldata"]
        numbers = _numbers(row)
        zenith, azimuth = numbers.get("zenith", math.nan), numbers.get("azimuth", math.nan)
        if self._from_ceres:
            samples, start_cells = samples[SOFT_ID], start_cells[SOFT_ID]
            zenith = numbers.get("mpointingpos.fzd", math.nan)
            azimuth = numbers.get("mpointingpos.faz", math.nan) + ceres.AZIMUTH_OFFSET_DEG
            truth = ceres.truth(numbers, zenith, azimuth) | self._particle
        (number,), (trigger_type,) = _unsigned(row, "EventNum"), _unsigned(row, "TriggerType")
        return Event(
            samples, start_cells, number, trigger_type, _time_ns(row), zenith, azimuth, truth
        )

    @cached_property
    def _particle(self) -> dict[str, float]:
        path = ceres.run_headers_beside(self.path)
        if path is None:
            return {}
        table = _read_named(path, "RunHeaders")
        with blaming(path):
            return {ceres.PARTICLE_COLUMN: _unsigned(table, "MCorsikaRunHeader.fParticleID")[0]}

    def _own_table(self, name: str, flag: str) -> Row:
        return _read_named(self.path, name) if self._header.get(flag) is True else {}

    @cached_property
    def run(self) -> Run:
        """Raises DataError if there is no calibration; the events can be read all the same."""
        with blaming(self.path):
            night = self._header.count("NIGHT", 0)
            calibration = self._calibration(night)
            if calibration.n_samples != self.n_samples:
                raise DataError(
                    f"its events have {self.n_samples} samples, but the DRS calibration is for "
                    f"{calibration.n_samples}"
                )
            return Run(
                calibration,
                night,
                self._header.count("RUNID", 0),
                unquote(self._header.text("OBJECT")),
                self.source_track,
                self._from_ceres or self._header.get("ISMC") is True,
            )

    @cached_property
    def source_track(self) -> np.ndarray | None:
        if not (table := self._own_table("SourceTrack", "HASTRACK")):
            return None
        with blaming(self.path):
            return np.column_stack([cell(table, name, -1) for name in ("Time", "X", "Y")])

    def _calibration(self, night: int) -> Calibration:
        if self._header.text("CALSHA"):
            return self._own_calibration()
        if self._from_ceres:
            return calibration_files.with_files(Calibration.flat(self.n_samples), self._files)
        base = calibration_files.camera_defaults(self.n_samples, night)
        if self._offsets is not None and self._offsets.any():
            base = calibration_files.with_offsets(base, self._offsets)
        elif not self._files.drs:
            raise DataError("real events need a DRS calibration; name the night's file with --drs")
        return calibration_files.with_files(base, self._files)

    def _own_calibration(self) -> Calibration:
        name = unquote(self._header.text("CALFILE")) or self.path.name
        places = [self.path.parent / name, self.path.parent / Path(name).name, self._files.drs]
        place = next((place for place in places if place and place.is_file()), None)
        if place is None:
            raise DataError(
                f"its calibration {name} is missing; copy it too, or name it with --drs"
            )
        calibration = calibration_files.read_calibration(place)
        if calibration.digest.hex() != self._header.text("CALSHA"):
            raise DataError(
                f"{place} does not hold the calibration that these events were taken with"
            )
        if self._files not in (CalibrationFiles(), CalibrationFiles(drs=place)):
            _log.warning("%s carries its own calibration; the files named are not used", self.path)
        return calibration


def _read_named(path: Path, name: str) -> Row:
    with blaming(path), open_stream(path) as stream:
        for header in tables(stream):
            if header.name.lower() == name.lower():
                return whole_table(stream, header)
        raise DataError(f"no table named {name}; the file may be truncated")


def open_events(path: str | PathLike[str], files: CalibrationFiles | None = None) -> EventFile:
    """Open raw events. `files` give the calibration, unless the events carry their own."""
    return EventFile(Path(path), files or CalibrationFiles())
