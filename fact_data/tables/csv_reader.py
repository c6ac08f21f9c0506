"""Read CSV tables as spreadsheets and people save them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, islice, repeat, zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from fact_data.errors import DataError
from fact_data.tables import csv_cells, csv_lines, json_numbers
from fact_data.tables.columns import Table, concatenate
from fact_data.tables.csv_lines import HEAD_LINES, Row

MAX_EMPTY_LINES = 2**20  # in a row; a whole sheet of a spreadsheet has that many
# Parsing is fastest while its Python objects fit the CPU's cache, and callers prefer long chunks.
_CELLS_IN_A_BATCH = 2**15
_BATCHES_IN_A_CHUNK = 16


class Reader:
    length: int | None = None

    def __init__(self, path: Path) -> None:
        self._path = path
        self.attributes: dict[str, Any] = {}
        with closing(csv_lines.lines(path)) as lines:
            head = csv_lines.take(lines, HEAD_LINES)
        if any("\0" in line for line in head):
            raise DataError("neither HDF5 nor CSV saved as UTF-8")
        self._separator, (self._header_line, self._header) = csv_lines.find_header(head)
        names = [csv_lines.column_name(cell) for cell in self._header]
        self.names = [name for name in names if name]
        self._positions = {name: position for position, name in enumerate(names) if name}
        below = list(self._body(head[self._header_line :], self._header_line, len(head)))
        if [any(map(csv_cells.is_number, cells)) for _, cells in below[:2]] == [False, True]:
            self._header_line = below.pop(0)[0]  # a second line of header, with units
        sample = [cells for _, cells in below]
        self._decimal_commas = csv_cells.has_decimal_commas(sample)
        columns = islice(zip_longest(*sample, self._header, fillvalue=""), len(names))
        self._kinds = [csv_cells.kind_of(cells[:-1]) for cells in columns]

    def _body(self, lines: Iterable[str], before: int, last: int) -> Iterator[Row]:
        for line, cells in csv_lines.rows(lines, self._separator, before, last):
            # A header recurs where files were joined.
            if cells != self._header and not cells[0].startswith("# "):
                yield line, cells

    def row_bytes(self, names: Sequence[str]) -> int:
        return 8 * len(names)

    def chunks(self, names: Sequence[str], rows: int) -> Iterator[Table]:
        batch_rows = min(rows, max(_CELLS_IN_A_BATCH // len(self._header), 1))
        batches = self._batches(names, batch_rows)
        while some := list(islice(batches, min(rows // batch_rows, _BATCHES_IN_A_CHUNK))):
            yield concatenate(some)

    def _batches(self, names: Sequence[str], rows: int) -> Iterator[Table]:
        done = last_row = self._header_line
        with closing(csv_lines.lines(self._path)) as source:
            lines = islice(source, done, None)
            while batch := csv_lines.take(lines, rows):
                before, done = done, done + len(batch)
                if table := self._parse_tidy(batch, names):
                    last_row = done
                    yield table
                # A quoted cell may run on into the lines after the batch.
                elif body := list(self._body(chain(batch, lines), before, done)):
                    last_row = body[-1][0]
                    done = max(done, last_row)
                    yield self._parse_any(body, names)
                elif done - last_row > MAX_EMPTY_LINES:
                    raise DataError(
                        f"after line {last_row} come more lines without data than the limit of "
                        f"{MAX_EMPTY_LINES}"
                    )
        if last_row == self._header_line:
            yield {name: np.empty(0) for name in names}

    def _parse_tidy(self, lines: list[str], names: Sequence[str]) -> Table | None:
        """Several times as fast, but only for full rows of plain numbers and truth values."""
        separator, width = self._separator, len(self._header)
        if set(map(str.count, lines, repeat(separator))) != {width - 1}:
            return None
        if not all(map(str.strip, lines, repeat(f"{separator} \t\r\n"))):
            return None
        text = separator.join(map(str.rstrip, lines, repeat("\r\n")))
        if separator == " " and "  " in f" {text} ":
            return None  # that is padding, not an empty cell
        if separator != ",":
            if ("." if self._decimal_commas else ",") in text:
                return None
            text = text.replace(",", ".").replace(separator, ",")
        elif self._decimal_commas and "." in text:
            return None
        if not (cells := json_numbers.parse_cells(text)):
            return None
        table = {}
        for name in names:
            at = self._positions[name]
            if (values := json_numbers.to_array(cells[at::width], self._kinds[at])) is None:
                return None
            table[name] = values
        return table

    def _parse_any(self, body: Sequence[Row], names: Sequence[str]) -> Table:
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
