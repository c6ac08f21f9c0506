"""Read tables, whichever their format."""

from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fact_data.errors import DataError
from fact_data.streams import blaming, first_bytes
from fact_data.tables import csv_reader
from fact_data.tables.columns import Table, concatenate, length
from fact_data.tables.names import ColumnNames

if TYPE_CHECKING:
    from fact_data.tables.hdf5_reader import Reader

MAX_TABLE_BYTES = 8 * 2**30  # for `read_table`; `iter_table` needs no more than a chunk
MAX_CHUNK_BYTES = 2**27
HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf")


def _open(path: Path, numpy_only: bool = False) -> "tuple[Reader | csv_reader.Reader, ColumnNames]":
    start = first_bytes(path, 8)
    reader: Reader | csv_reader.Reader
    if not start:
        raise DataError("the file is empty")
    if start.startswith(b"SIMPLE"):
        raise DataError("this is FITS, not a table; make one with `fact-filter features`")
    if start.startswith(b"PK\x03\x04"):
        raise DataError("this is a model, a workbook or another zip; a table is HDF5 or CSV")
    if start.startswith(b"\x89HDF") or path.suffix.lower() in HDF5_SUFFIXES:
        from fact_data.tables import hdf5_reader

        reader = hdf5_reader.Reader(path)
    else:
        reader = csv_reader.Reader(path, numpy_only)
    return reader, ColumnNames(reader.names, reader.units)


def table_columns(path: str | PathLike[str], as_stored: bool = False) -> list[str]:
    """By today's names, or `as_stored` by those in the file."""
    with blaming(Path(path)):
        reader, names = _open(Path(path))
        return list(reader.names) if as_stored else names.current


def table_attributes(path: str | PathLike[str]) -> dict[str, Any]:
    with blaming(Path(path)):
        return _open(Path(path))[0].attributes


def table_units(path: str | PathLike[str]) -> dict[str, str]:
    """What the file says of its columns' units. Those that we know are converted when read."""
    with blaming(Path(path)):
        return _open(Path(path))[0].units


def table_length(path: str | PathLike[str]) -> int | None:
    """The number of rows, or None for CSV, where only reading all of it would tell."""
    with blaming(Path(path)):
        return _open(Path(path))[0].length


def iter_table(
    path: str | PathLike[str], columns: Sequence[str] | None = None, rows: int = 2**17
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
    path: str | PathLike[str],
    columns: Sequence[str] | None = None,
    numeric: bool = False,
    max_rows: int = 2**63,
    numpy_only: bool = False,
) -> Table:
    """All rows of the named columns, or of all. `numeric` insists on one number in each cell.
    `numpy_only` reads CSV more slowly, for the daemon, which runs where pyarrow does not."""
    return read_table_with_attributes(path, columns, numeric, max_rows, numpy_only)[1]


def read_table_with_attributes(
    path: str | PathLike[str],
    columns: Sequence[str] | None = None,
    numeric: bool = False,
    max_rows: int = 2**63,
    numpy_only: bool = False,
) -> tuple[dict[str, Any], Table]:
    """Both from one look at the file, which counts where there are many small ones."""
    with blaming(Path(path)):
        reader, names = _open(Path(path), numpy_only)
        wanted = names.current if columns is None else columns
        stored = names.needed_for(wanted)
        fitting = MAX_TABLE_BYTES // max(reader.row_bytes(stored), 1)
        most_rows = min(max_rows, fitting)
        limit = f"{max_rows} rows" if max_rows < fitting else f"{MAX_TABLE_BYTES >> 30} GiB"
        too_large = DataError(f"the table is over the limit of {limit}")
        if (reader.length or 0) > most_rows:
            raise too_large

        def chunks(rows: int = 0) -> Iterator[Table]:
            for chunk in reader.chunks(stored, most_rows):
                if (rows := rows + length(chunk)) > most_rows:
                    raise too_large
                yield chunk

        table = names.convert(concatenate(chunks()), wanted)
        for name, values in table.items():
            if numeric and (values.dtype.kind not in "biuf" or values.ndim != 1):
                raise DataError(f"column {name} must hold numbers, not {values[:1].tolist()!r:.60}")
        return reader.attributes, table
