"""Read CSV tables as spreadsheets and people save them."""

import csv
import io
import re
import warnings
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, islice, zip_longest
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


def _rows(lines: Iterable[str], separator: str, before: int, last: int) -> Iterator[_Row]:
    """The rows that are not empty, from lines that follow `before` others, up to line `last`."""
    if separator == " ":
        lines = (line.strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield before + reader.line_num, cells
            if before + reader.line_num >= last:
                return
    except csv.Error as error:
        raise DataError(f"line {before + reader.line_num}: {error}") from None


def _name(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip().strip("# ").lower())


def _find_header(head: Sequence[str]) -> tuple[str, _Row]:
    """The separator, and the row of names: the widest without a number, so not a title."""
    found = []
    for separator in _SEPARATORS:
        rows = [
            row
            for row in _rows(head, separator, 0, len(head))
            if row[1][0].strip().lower() != "sep="
        ]
        for (line, cells), (_, below) in zip(rows, [*rows[1:], (0, [])], strict=False):
            if any(map(csv_cells.is_number, cells)):
                continue
            width = sum(bool(_name(cell)) for cell in cells)
            over_numbers = any(map(csv_cells.is_number, below))
            # Every title has spaces, so they separate only what fits the row below.
            if width and (separator != " " or (over_numbers and len(below) == width)):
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
        self._separator, (self._header_line, self._header) = _find_header(head)
        names = [_name(cell) for cell in self._header]
        self.names = [name for name in names if name]
        self._positions = {name: position for position, name in enumerate(names) if name}
        below = list(self._body(head[self._header_line :], self._header_line, len(head)))
        if [any(map(csv_cells.is_number, cells)) for _, cells in below[:2]] == [False, True]:
            self._header_line = below.pop(0)[0]  # a second line of header, with units
        sample = [cells for _, cells in below]
        self._decimal_commas = csv_cells.has_decimal_commas(sample)
        columns = islice(zip_longest(*sample, self._header, fillvalue=""), len(names))
        self._kinds = [csv_cells.kind_of(cells[:-1]) for cells in columns]

    def _body(self, lines: Iterable[str], before: int, last: int) -> Iterator[_Row]:
        for line, cells in _rows(lines, self._separator, before, last):
            # A header recurs where files were joined.
            if cells != self._header and not cells[0].startswith("# "):
                yield line, cells

    def row_bytes(self, names: Sequence[str]) -> int:
        return 8 * len(names)

    def chunks(self, names: Sequence[str], rows: int) -> Iterator[Table]:
        rows = min(rows, max(_CELLS_AT_ONCE // len(self._header), 1))
        empty = True
        with closing(_lines(self._path)) as lines:
            numbered = enumerate(islice(lines, self._header_line, None), self._header_line)
            while batch := list(islice(numbered, rows)):
                before, text = batch[0][0], [line for _, line in batch]
                table = self._parse_tidy(text, names)
                if table is None:
                    # A quoted cell may run on into the lines after the batch.
                    onwards = chain(text, (line for _, line in numbered))
                    if not (body := list(self._body(onwards, before, before + len(text)))):
                        continue
                    table = self._parse_any(body, names)
                empty = False
                yield table
        if empty:
            yield {name: np.empty(0) for name in names}

    def _parse_tidy(self, lines: list[str], names: Sequence[str]) -> Table | None:
        """NumPy is several times as fast, but reads only full rows of plain values."""
        if self._decimal_commas or any('"' in line or "#" in line for line in lines):
            return None
        wanted = {self._positions[name] for name in names}
        fields = [("", kind if at in wanted else "U1") for at, kind in enumerate(self._kinds)]
        try:
            with warnings.catch_warnings(action="error"):
                rows = np.loadtxt(lines, fields, comments=None, delimiter=self._separator, ndmin=1)
        except (ValueError, Warning):
            return None
        table = {name: rows[f"f{self._positions[name]}"] for name in names}
        if all(values.dtype == object for values in table.values()):
            return None  # no number vouches for these being rows of data
        return {
            name: csv_cells.parse_text(values) if values.dtype == object else values.copy()
            for name, values in table.items()
        }

    def _parse_any(self, body: Sequence[_Row], names: Sequence[str]) -> Table:
        width = max(self._positions.values()) + 1
        for line, cells in body:
            if len(cells) < width or any(map(str.strip, cells[len(self._header) :])):
                raise DataError(
                    f"line {line} has {len(cells)} cells, but the header in line "
                    f"{self._header_line} has {width}"
                )
        lines, rows = zip(*body, strict=True)
        if self._decimal_commas is None:
            self._decimal_commas = csv_cells.has_decimal_commas(rows)
        columns = list(zip(*rows, strict=False))
        table = {}
        for name in names:
            at = self._positions[name]
            table[name] = (
                csv_cells.parse_text(columns[at])
                if self._kinds[at] is object
                else csv_cells.parse_numbers(name, columns[at], lines, bool(self._decimal_commas))
            )
        return table
