"""A CSV file's lines, their cells, and which of them is the header."""

import csv
import io
import re
from collections.abc import Generator, Iterable, Iterator, Sequence
from pathlib import Path

from fact_data.errors import DataError
from fact_data.streams import open_stream
from fact_data.tables.columns import check_width
from fact_data.tables.csv_cells import is_number

MAX_LINE_CHARACTERS = 100_000
# The header, the separator and each column's kind are told from this many lines.
HEAD_LINES = 200
# In order of preference: a comma may be a decimal mark, and a space part of a name.
_SEPARATORS = "\t;|, "
_CHARACTERS_AT_ONCE = 2**22
_LETTER = re.compile(r"[^\W\d_]")

Row = tuple[int, list[str]]  # line number and cells


def lines(path: Path) -> Generator[str]:
    with io.TextIOWrapper(open_stream(path), encoding="utf-8-sig", newline="") as text:
        while line := text.readline(MAX_LINE_CHARACTERS + 1):
            if len(line) > MAX_LINE_CHARACTERS:
                raise DataError(f"a line is over the limit of {MAX_LINE_CHARACTERS} characters")
            yield line


def take(source: Iterator[str], count: int) -> list[str]:
    """The next lines: so many, or fewer if they are long."""
    taken, size = [], 0
    for line in source:
        taken.append(line)
        size += len(line)
        if len(taken) == count or size > _CHARACTERS_AT_ONCE:
            break
    return taken


def rows(source: Iterable[str], separator: str, before: int, last: int) -> Iterator[Row]:
    """The rows that are not empty, from lines that follow `before` others, up to line `last`."""
    if separator == " ":
        source = (line.strip() for line in source)
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield before + reader.line_num, cells
            if before + reader.line_num >= last:
                return
    except csv.Error as error:
        raise DataError(f"line {before + reader.line_num}: {error}") from None


def column_name(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip().strip("# ").lower())


def find_header(head: Sequence[str]) -> tuple[str, Row]:
    """The separator, and the row of names: the widest without a number, so not a title."""
    found = []
    for separator in _SEPARATORS:
        filled = [
            row for row in rows(head, separator, 0, len(head)) if column_name(row[1][0]) != "sep="
        ]
        for (line, cells), (_, below) in zip(filled, [*filled[1:], (0, [])], strict=False):
            if any(map(is_number, cells)) or not _LETTER.search("".join(cells)):
                continue
            width = sum(bool(cell.strip().strip("# ")) for cell in cells)
            over_numbers = any(map(is_number, below))
            # Every title has spaces, so they separate only what fits the row below.
            if width and (separator != " " or (over_numbers and len(below) == width)):
                check_width(width)
                rank = (width, width == 1 and over_numbers)
                found.append((rank, separator, (line, cells)))
    if not found:
        raise DataError(f"neither HDF5 nor CSV with column names in its first {HEAD_LINES} lines")
    return max(found, key=lambda candidate: candidate[0])[1:]
