"""Read a table's rows, each a dict of one-dimensional arrays by lower-case column name."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np

from fact_data.errors import DataError
from fact_data.fits import _codec, zfits
from fact_data.fits.checksum import Checksum
from fact_data.fits.header import Column, Header, tables
from fact_data.fits.zfits import Row
from fact_data.streams import Stream, blaming, open_stream, read_exactly

MAX_WHOLE_TABLE_BYTES = 2**29


def _native(data: np.ndarray, column: Column) -> np.ndarray:
    """A column's values, from the bytes [row, byte] of whole rows."""
    stored = np.ascontiguousarray(data[:, column.offset : column.offset + column.width])
    if column.dtype != np.int16:
        return stored.view(column.dtype.newbyteorder(">")).astype(column.dtype)
    values = np.empty((len(data), column.count), np.int16)
    _codec.load_i16(stored.reshape(-1), values.reshape(-1))
    return values


def _plain_rows(stream: Stream, header: Header, start: int) -> Iterator[Row]:
    columns = [column for column in header.columns() if column.count]
    checksum = Checksum()
    # One buffer for all rows: fresh pages would cost more than the reading does.
    buffer = np.empty((1, header.row_bytes), np.uint8)
    stream.seek(header.data_start + min(start, header.n_rows) * header.row_bytes)
    for index in range(start, header.n_rows):
        if stream.readinto(buffer.data) < buffer.size:
            raise DataError(f"truncated in row {index + 1} of {header.name}")
        checksum.add(buffer)
        yield {column.name: _native(buffer, column)[0] for column in columns}
    if not start:
        _verify(header, checksum)


def _verify(header: Header, checksum: Checksum) -> None:
    if not header.count("PCOUNT", 0):  # else the sum includes a heap, which we have no use for
        checksum.verify(header.stated_sum("DATASUM"), f"the table {header.name}")


def _scale(row: Row, columns: list[Column]) -> Row:
    for column in columns:
        if (column.scale, column.zero) != (1, 0) and column.count and column.dtype.kind != "S":
            row[column.name] = row[column.name] * np.float64(column.scale) + float(column.zero)
    return row


def rows(
    stream: Stream, header: Header, start: int = 0, offsets: np.ndarray | None = None
) -> Iterator[Row]:
    """Stream the rows from `start` on. Checksums are verified after the last."""
    columns = header.columns()
    if header.compressed:
        stored = zfits.rows(stream, header, start, offsets)
    else:
        stored = _plain_rows(stream, header, start)
    return (_scale(row, columns) for row in stored)


def whole_table(stream: Stream, header: Header) -> Row:
    """All of a small table, as arrays [row, element]."""
    columns = [column for column in header.columns() if column.count]
    size = header.n_rows * header.row_bytes
    if size > MAX_WHOLE_TABLE_BYTES:
        raise DataError(f"{header.name} is over the limit of {MAX_WHOLE_TABLE_BYTES >> 20} MiB")
    if header.compressed:
        if header.n_rows != 1:
            raise DataError(f"the compressed table {header.name} should have one row")
        (row,) = rows(stream, header)
        return {name: values[np.newaxis] for name, values in row.items()}
    stream.seek(header.data_start)
    data = np.frombuffer(read_exactly(stream, size, f"the table {header.name}"), np.uint8)
    checksum = Checksum()
    checksum.add(data)
    _verify(header, checksum)
    data = data.reshape(-1, header.row_bytes)
    return _scale({column.name: _native(data, column) for column in columns}, columns)


def named_tables(path: Path, names: Iterable[str], version: int) -> dict[str, Row]:
    """Those of these small tables that a file has, from one pass through it."""
    wanted, found = {name.lower(): name for name in names}, {}
    with blaming(path), open_stream(path) as stream:
        for header in tables(stream):
            if name := wanted.pop(header.name.lower(), None):
                header.check_version(version)
                found[name] = whole_table(stream, header)
    return found


def required(found: Mapping[str, Row], name: str) -> Row:
    if name not in found:
        raise DataError(f"no table named {name}")
    return found[name]


def cell(table: Row, name: str, *shape: int) -> np.ndarray:
    """The numbers of one column, which must fill this shape."""
    values = table.get(name.lower())
    if values is None or values.dtype.kind == "S":
        raise DataError(f"no column of numbers named {name}")
    try:
        return values.reshape(shape)
    except ValueError:
        expected = " x ".join(map(str, shape)).replace("-1", "n") or "1"
        raise DataError(f"column {name} has {values.size} values, not {expected}") from None
