"""Tables as CSV, read as spreadsheets and people save them."""

import csv
import io
import re
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from fact_data.errors import DataError
from fact_data.streams import open_stream
from fact_data.tables import csv_cells
from fact_data.tables.names import Table

MAX_LINE_CHARACTERS = 100_000
# The header, the separator and each column's kind are told from this many lines.
HEAD_LINES = 200
# In order of preference: a comma may be a decimal mark, and a space part of a name.
_SEPARATORS = "\t;|, "
_CELLS_AT_ONCE = 2**18

_Row = tuple[int, list[str]]  # line number and cells


def _lines(path: Path) -> Generator[str]:
    with io.TextIOWrapper(open_stream(path), encoding="utf-8-sig", newline="") as text:
        while line := text.readline(MAX_LINE_CHARACTERS + 1):
            if len(line) > MAX_LINE_CHARACTERS:
                raise DataError(f"a line is over the limit of {MAX_LINE_CHARACTERS} characters")
            yield line


def _rows(lines: Iterable[str], separator: str, skip: int = 0) -> Iterator[_Row]:
    """The rows after the first `skip` lines, without empty ones."""
    lines = islice(lines, skip, None)
    if separator == " ":
        lines = (line.strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield skip + reader.line_num, cells
    except csv.Error as error:
        raise DataError(f"line {skip + reader.line_num}: {error}") from None


def _find_header(head: Sequence[str]) -> tuple[str, _Row]:
    """The separator, and the row of names: the widest without a number, so not a title."""
    found = []
    for separator in _SEPARATORS:
        rows = [row for row in _rows(head, separator) if row[1][0].strip().lower() != "sep="]
        for (line, cells), (_, below) in zip(rows, [*rows[1:], (0, [])], strict=False):
            if any(map(csv_cells.is_number, cells)):
                continue
            width = sum(bool(cell.strip()) for cell in cells)
            over_numbers = any(map(csv_cells.is_number, below))
            # Every title has spaces, so they separate only what fits the row below.
            if separator != " " or (over_numbers and len(below) == width):
                rank = (width, width == 1 and over_numbers)
                found.append((rank, separator, (line, cells)))
    if not found:
        raise DataError(f"neither HDF5 nor CSV with column names in its first {HEAD_LINES} lines")
    return max(found, key=lambda candidate: candidate[0])[1:]


class Reader:
    length: int | None = None

    def __init__(self, path: Path) -> None:
        self._path = path
        self.attributes: dict[str, Any] = {}
        with closing(_lines(path)) as lines:
            head = list(islice(lines, HEAD_LINES))
        if any("\0" in line for line in head):
            raise DataError("neither HDF5 nor CSV saved as UTF-8")
        self._separator, (self._header_line, header) = _find_header(head)
        self._header = header
        names = [re.sub(r"[\s-]+", "_", cell.strip("# \t\xa0").lower()) for cell in header]
        self.names = [name for name in names if name]
        self._positions = {name: position for position, name in enumerate(names)}
        sample = [cells for _, cells in self._body(head)]
        self._decimal_commas = csv_cells.has_decimal_commas(sample)
        self._is_text = [csv_cells.is_text(cells) for cells in zip(*sample, strict=False)]

    def _body(self, lines: Iterable[str]) -> Iterator[_Row]:
        for line, cells in _rows(lines, self._separator, self._header_line):
            # A header recurs where files were joined.
            if cells != self._header and not cells[0].startswith("# "):
                yield line, cells

    def row_bytes(self, names: Sequence[str]) -> int:
        return 8 * len(names)

    def chunks(self, names: Sequence[str], rows: int) -> Iterator[Table]:
        rows = min(rows, max(_CELLS_AT_ONCE // len(self._header), 1))
        with closing(_lines(self._path)) as lines:
            body = self._body(lines)
            batch = list(islice(body, rows))
            if not batch:
                yield {name: np.empty(0) for name in names}
            while batch:
                yield self._parse(batch, names)
                batch = list(islice(body, rows))

    def _parse(self, batch: Sequence[_Row], names: Sequence[str]) -> Table:
        width = max(self._positions[name] for name in self.names) + 1
        for line, cells in batch:
            if len(cells) < width or any(map(str.strip, cells[len(self._header) :])):
                raise DataError(
                    f"line {line} has {len(cells)} cells, but the header in line "
                    f"{self._header_line} has {width}"
                )
        lines = [line for line, _ in batch]
        columns = list(zip(*(cells for _, cells in batch), strict=False))
        table = {}
        for name in names:
            position = self._positions[name]
            if position < len(self._is_text) and self._is_text[position]:
                table[name] = csv_cells.parse_text(columns[position])
            else:
                table[name] = csv_cells.parse_numbers(
                    name, columns[position], lines, self._decimal_commas
                )
        return table


def _as_text(word: str) -> str:
    """Keep a spreadsheet from running it as a formula."""
    return "'" + word if word.startswith(("=", "+", "-", "@", "\t", "\r")) else word


class Writer:
    """CSV has no place for attributes, so they are left out."""

    def __init__(self, path: Path, attributes: Mapping[str, Any]) -> None:
        self._file = path.open("w", encoding="utf-8", newline="")
        self._writer = csv.writer(self._file, lineterminator="\n")

    def append(self, table: Table) -> None:
        flat = {
            "_".join([name, *map(str, index)]): values[:, *index]
            for name, values in table.items()
            for index in np.ndindex(values.shape[1:])
        }
        if not self._file.tell():
            self._writer.writerow(map(_as_text, flat))
        rows = max(_CELLS_AT_ONCE // len(flat), 1)
        for start in range(0, len(next(iter(flat.values()))), rows):
            columns = [_cells(values[start : start + rows]) for values in flat.values()]
            self._writer.writerows(zip(*columns, strict=True))

    def close(self) -> None:
        self._file.close()


def _cells(values: np.ndarray) -> list[Any]:
    if values.dtype.kind in "USO":
        return [_as_text(word) for word in values.astype(str).tolist()]
    if values.dtype == np.float32:
        return [f"{value:.9g}" for value in values.tolist()]  # enough to read back the same bits
    return values.tolist()
