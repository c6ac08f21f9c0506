"""Read and write tables, whichever their format."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fact_data.errors import DataError
from fact_data.publish import check_free, publish
from fact_data.streams import blaming, first_bytes
from fact_data.tables import csv_reader, csv_writer
from fact_data.tables.names import ColumnNames, Table

if TYPE_CHECKING:
    from fact_data.tables.hdf5 import Reader, Writer

MAX_COLUMNS = 2000
MAX_TABLE_BYTES = 8 * 2**30  # for `read_table`; `iter_table` needs no more than a chunk
MAX_CHUNK_BYTES = 2**27
HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf")


def _open(path: Path) -> "tuple[Reader | csv_reader.Reader, ColumnNames]":
    start = first_bytes(path, 8)
    reader: Reader | csv_reader.Reader
    if not start:
        raise DataError("the file is empty")
    if start.startswith(b"SIMPLE"):
        raise DataError("this is FITS, not a table; make one with `fact-filter features`")
    if start.startswith(b"\x89HDF") or path.suffix.lower() in HDF5_SUFFIXES:
        from fact_data.tables import hdf5

        reader = hdf5.Reader(path)
    else:
        reader = csv_reader.Reader(path)
    if len(reader.names) > MAX_COLUMNS:
        raise DataError(f"{len(reader.names)} columns are more than the limit of {MAX_COLUMNS}")
    return reader, ColumnNames(reader.names)


def table_columns(path: str | PathLike[str]) -> list[str]:
    with blaming(Path(path)):
        return _open(Path(path))[1].current


def table_attributes(path: str | PathLike[str]) -> dict[str, Any]:
    with blaming(Path(path)):
        return _open(Path(path))[0].attributes


def table_length(path: str | PathLike[str]) -> int | None:
    """The number of rows, or None for CSV, where only reading all of it would tell."""
    with blaming(Path(path)):
        return _open(Path(path))[0].length


def iter_table(
    path: str | PathLike[str], columns: Sequence[str] | None = None, rows: int = 2**18
) -> Iterator[Table]:
    """Chunks of at most `rows` rows. An empty table gives one empty chunk."""
    with blaming(Path(path)):
        reader, names = _open(Path(path))
        wanted = names.current if columns is None else columns
        stored = names.needed_for(wanted)
        rows = min(rows, max(MAX_CHUNK_BYTES // max(reader.row_bytes(stored), 1), 1))
        for chunk in reader.chunks(stored, rows):
            yield names.convert(chunk, wanted)


def read_table(
    path: str | PathLike[str], columns: Sequence[str] | None = None, numeric: bool = False
) -> Table:
    """All rows of the named columns, or of all. `numeric` insists on one number in each cell."""
    with blaming(Path(path)):
        reader, names = _open(Path(path))
        wanted = names.current if columns is None else columns
        stored = names.needed_for(wanted)
        most_rows = MAX_TABLE_BYTES // max(reader.row_bytes(stored), 1)
        too_large = DataError(f"the table is over the limit of {MAX_TABLE_BYTES >> 30} GiB")
        if (reader.length or 0) > most_rows:
            raise too_large
        chunks, rows = [], 0
        for chunk in reader.chunks(stored, most_rows):
            chunks.append(chunk)
            rows += _length(chunk)
            if rows > most_rows:
                raise too_large
        table = names.convert(concatenate(chunks), wanted)
        for name, values in table.items():
            if numeric and (values.dtype.kind not in "biuf" or values.ndim != 1):
                raise DataError(f"column {name} must hold numbers, not {values[:1].tolist()!r:.60}")
        return table


def concatenate(tables: Iterable[Table]) -> Table:
    """The rows of tables with the same columns, one after another."""
    first, *others = tables
    if not others:
        return first
    return {name: np.concatenate([first[name], *(rest[name] for rest in others)]) for name in first}


def _length(table: Table) -> int:
    lengths = {len(values) for values in table.values()}
    if len(lengths) > 1:
        raise DataError(f"a table's columns differ in length: {sorted(lengths)}")
    return lengths.pop() if lengths else 0


def check_table_path(path: Path, overwrite: bool) -> None:
    """Refuse a name that no table can be written to. Call it before long work."""
    if path.suffix.lower() not in (*HDF5_SUFFIXES, ".csv"):
        raise DataError(f"{path}: a table's name must end in .h5, .hdf5 or .csv")
    check_free(path, overwrite)


class TableWriter:
    """Appends chunks to a table, which appears under its name when the `with` block ends well."""

    def __init__(
        self,
        path: str | PathLike[str],
        attrs: Mapping[str, Any] | None = None,
        overwrite: bool = False,
    ) -> None:
        self._path, self._attrs, self._overwrite = Path(path), attrs or {}, overwrite
        check_table_path(self._path, overwrite)
        self._names: list[str] = []
        self.rows = 0

    def __enter__(self) -> Self:
        self._writer: Writer | csv_writer.Writer
        with ExitStack() as stack:
            draft = stack.enter_context(publish(self._path, self._overwrite))
            if self._path.suffix.lower() in HDF5_SUFFIXES:
                from fact_data.tables import hdf5

                self._writer = hdf5.Writer(draft, self._attrs)
            else:
                self._writer = csv_writer.Writer(draft, self._attrs)
            stack.callback(self._writer.close)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: Any) -> None:
        self._stack.__exit__(*exception)

    def append(self, columns: Mapping[str, Any]) -> None:
        self._names = self._names or list(columns)
        if not columns:
            raise DataError("a table needs a column")
        if odd := set(self._names) ^ set(columns):
            raise DataError(f"only some rows have the columns {', '.join(sorted(odd))}")
        table = {name: np.asarray(columns[name]) for name in self._names}
        rows = _length(table)
        self._writer.append(table)
        self.rows += rows


def write_table(
    path: str | PathLike[str],
    columns: Mapping[str, Any],
    attrs: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> None:
    """Write HDF5 or CSV, as the name says. Attributes are numbers, text or arrays."""
    with TableWriter(path, attrs, overwrite) as writer:
        writer.append(columns)
