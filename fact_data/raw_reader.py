"""Read raw events: from the camera (.fits, .fits.gz, .fits.fz), from CERES, or written by us."""

import os
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from functools import cached_property
from io import BufferedReader
from pathlib import Path
from typing import Self
from urllib.parse import unquote
from weakref import WeakSet

import numpy as np

from fact_data import calibration_files, ceres, raw_calibration
from fact_data.calibration import Calibration, CalibrationFiles
from fact_data.camera import N_CELLS, N_PIXELS
from fact_data.errors import DataError
from fact_data.event import Event, Run
from fact_data.fits import read
from fact_data.fits.header import BLOCK_BYTES, Header, read_header, tables
from fact_data.fits.read import Row, cell, named_tables, required
from fact_data.fits.zfits import Place
from fact_data.raw_rows import count_samples, numbers, to_event, unsigned
from fact_data.raw_writer import FORMAT_VERSION
from fact_data.run_info import RunInfo
from fact_data.streams import Stream, blaming, open_stream

# More would make events faster than any one reader takes them.
MAX_THREADS = 4
_OWN_TABLES = ("Truth", "SourceTrack", "RunInfo", *calibration_files.TABLES)


def _headers_to_events(stream: Stream) -> dict[str, Header]:
    """By name in lower case."""
    found = {}
    for header in tables(stream):
        found[header.name.lower()] = header
        if header.name.lower() == "zdrscelloffsets":
            read.check_small(header)  # now, rather than after unzipping our way past it
        if "events" in found:
            header.unclosed |= _has_uncounted_rows(stream, header)
            return found
    names = ", ".join(header.name for header in found.values())
    raise DataError(f"no table named Events; it has {names or 'no tables'}")


def _has_uncounted_rows(stream: Stream, header: Header) -> bool:
    """Of a plain table whose writer leaves no sign in the header that it is not done."""
    if header.compressed or header.has_checksum:
        return False
    if not isinstance(stream, BufferedReader):  # to look, all would have to be unzipped
        return not header.n_rows
    stream.seek(header.data_start + header.data_bytes + -header.data_bytes % BLOCK_BYTES)
    following = stream.read(BLOCK_BYTES)
    return bool(following.strip(b"\0 ")) and not following.startswith(b"XTENSION=")


class EventFile:
    """A file's events, in CHID order. Each iteration streams them anew, in flat memory.

    Checksums cover whole tables, so damage may show only as a DataError after the last event.
    """

    def __init__(
        self,
        path: Path,
        files: CalibrationFiles | None = None,
        threads: int = 0,
        growing: bool = False,
    ) -> None:
        """A file that may be `growing` is not taken for truncated."""
        self.path, self._files = path, files or CalibrationFiles()
        self._threads = threads or min(len(os.sched_getaffinity(0)), MAX_THREADS)
        self._iterators: WeakSet[Generator[Event, None, None]] = WeakSet()
        with blaming(path), open_stream(path) as stream:
            self._headers = _headers_to_events(stream)
            self._header = header = self._headers["events"]
            header.check_version(FORMAT_VERSION)
            self.n_samples = count_samples(header)
            self.night, self.run_id = header.count("NIGHT", 0), header.count("RUNID", 0)
            zipped = not isinstance(stream, BufferedReader)
        size, end = path.stat().st_size, header.data_start + header.data_bytes
        #: Each look at its events goes on from the last.
        self.grows = growing and not zipped and (header.unclosed or size < end)
        if size < end and not (zipped or growing or header.unclosed):
            raise DataError(f"{path}: truncated: it has {size} bytes, but its events end at {end}")
        self._place = Place() if self.grows else None
        self.run_type = header.text("RUNTYPE")
        self._from_ceres = header.text("CREATOR").lower() == "ceres" or (
            header.get("ISMC") is True and header.get("FFVERS") is None
        )
        #: It has neither constants nor a pointing of its own.
        self.from_camera = not (self._from_ceres or header.text("CALSHA"))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for iterator in list(self._iterators):
            iterator.close()

    @property
    def unclosed(self) -> bool:
        """Its writer is still at work, or crashed. It holds the events that are whole."""
        return self._header.unclosed

    def __len__(self) -> int:
        if not self.unclosed:
            return self._header.n_rows
        with blaming(self.path), open_stream(self.path) as stream:
            return read.count_rows(stream, self._header)

    def __iter__(self) -> Iterator[Event]:
        return self.starting_at(0)

    def starting_at(self, index: int) -> Iterator[Event]:
        """The events from this position on, without decoding those before.

        Of a file that `grows`, they are those that are there by now. Ask again for the next ones.
        """
        iterator = self._events(index, self._threads, self._place)
        self._iterators.add(iterator)
        return iterator

    def ends_at(self, index: int) -> bool:
        """Whether the writer of a growing file has closed it, after this many events."""
        if self._header.unclosed:
            with suppress(DataError), open_stream(self.path) as stream:  # it may be half written
                stream.seek(self._header.start)
                if (header := read_header(stream)).has_checksum or header.compressed:
                    self._header = header
        return not self._header.unclosed and index >= self._header.n_rows

    @cached_property
    def start_s(self) -> float:
        """The Unix time of the first event; 0 if there is none, or it has none."""
        with closing(self._events(0, 1, self._place and Place())) as events:
            return next((event.time_ns / 1e9 for event in events), 0)

    def _events(
        self, start: int, threads: int, place: Place | None
    ) -> Generator[Event, None, None]:
        header = self._header
        with blaming(self.path), open_stream(self.path) as stream:
            columns = header.columns()
            in_row = [column.name for column in columns[len(columns) - header.count("NTRUTH", 0) :]]
            truth = {} if in_row else self._own_table("Truth", "HASTRUTH")
            if any(len(values) != header.n_rows for values in truth.values()):
                raise DataError("the tables Truth and Events differ in length")
            rows = read.rows(stream, header, start, self.offsets, threads, place)
            for index, row in enumerate(rows, start):
                known = {name: row.pop(name) for name in in_row}
                known |= {name: values[index] for name, values in truth.items()}
                yield to_event(row, numbers(known) | self._particle, self._from_ceres)
            if place is None and not header.unclosed:
                # This shows rows that the header does not count, and lets gzip verify its sum.
                for _ in tables(stream, after=header):
                    pass

    @cached_property
    def offsets(self) -> np.ndarray | None:
        """What zfits subtracted from each cell's counts: the baseline that the camera was using."""
        if not (self._header.compressed and (header := self._headers.get("zdrscelloffsets"))):
            return None
        with blaming(self.path), open_stream(self.path) as stream:
            offsets = cell(read.whole_table(stream, header), "OffsetCalibration", N_PIXELS, N_CELLS)
            if offsets.dtype != np.int16:
                raise DataError("column OffsetCalibration must hold 16-bit integers")
        return offsets

    @cached_property
    def _particle(self) -> dict[str, float]:
        if not self._from_ceres or not (path := ceres.run_headers_beside(self.path)):
            return {}
        with blaming(path):
            table = required(named_tables(path, ["RunHeaders"], FORMAT_VERSION), "RunHeaders")
            return {ceres.PARTICLE_COLUMN: unsigned(table, "MCorsikaRunHeader.fParticleID")[0]}

    @cached_property
    def _own_tables(self) -> dict[str, Row]:
        """All at once: to those that follow the events, gzip must unzip its way."""
        leading = [name for name in _OWN_TABLES if name.lower() in self._headers]
        enough = leading and (self._header.count("NTRUTH", 0) or not self._header.get("HASTRUTH"))
        return named_tables(self.path, leading if enough else _OWN_TABLES, FORMAT_VERSION)

    def _own_table(self, name: str, flag: str) -> Row:
        return required(self._own_tables, name) if self._header.get(flag) is True else {}

    @cached_property
    def run(self) -> Run:
        """Raises DataError if there is no calibration; the events can be read all the same."""
        return self.run_with(self._files)

    def run_with(self, files: CalibrationFiles) -> Run:
        with blaming(self.path):
            calibration = self._calibration(files)
            if calibration.n_samples != self.n_samples:
                raise DataError(
                    f"its events have {self.n_samples} samples, but the DRS calibration is for "
                    f"{calibration.n_samples}"
                )
            return Run(
                calibration,
                self.night,
                self.run_id,
                unquote(self._header.text("OBJECT")),
                self.source_track,
                self._from_ceres or self._header.get("ISMC") is True,
                self.info,
            )

    @cached_property
    def info(self) -> RunInfo | None:
        with blaming(self.path):
            if throughput := self._header.get("THRUPUT"):  # simulated, in the camera's layout
                return RunInfo.from_dict({"throughput": throughput})
            table = self._own_table("RunInfo", "HASINFO")
            return RunInfo.from_json(cell(table, "Json", -1).tobytes()) if table else None

    @cached_property
    def source_track(self) -> np.ndarray | None:
        with blaming(self.path):
            if not (table := self._own_table("SourceTrack", "HASTRACK")):
                return None
            return np.column_stack([cell(table, name, -1) for name in ("Time", "X", "Y")])

    def _calibration(self, files: CalibrationFiles) -> Calibration:
        time_s = self.start_s if files.gains else 0
        if self._header.text("CALSHA"):
            inside = {} if self._header.text("CALFILE") else self._own_tables
            return raw_calibration.of_our_file(self.path, self._header, inside, files, time_s)
        if self._from_ceres:
            return raw_calibration.of_ceres(self.n_samples, files)
        return raw_calibration.of_camera(self.n_samples, self.night, self.offsets, files, time_s)


def open_events(
    path: str | os.PathLike[str], files: CalibrationFiles | None = None, threads: int = 0
) -> EventFile:
    """Open raw events. `files` give the calibration, or replace parts of the events' own.

    zfits is decoded on this many `threads`; by default on all cores, up to four.
    """
    return EventFile(Path(path), files, threads)
