"""Turn a CSV column's cells into an array: whole numbers, reals, truth values or text."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from fact_data.errors import DataError

_MISSING = {"", "-", "na", "n/a", "#n/a", "null", "none", "nan"}
_TRUTH = {"true": True, "false": False}
_NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|inf(inity)?|nan)", re.IGNORECASE)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([., '\xa0\u202f]\d{3})+([.,]\d+)?")


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.strip()) is not None


def has_decimal_commas(rows: Sequence[Sequence[str]]) -> bool:
    """Whether some number has a comma that cannot be one between thousands."""
    return any(
        "," in cell and is_number(cell) and not _GROUPED.fullmatch(cell.strip())
        for row in rows
        for cell in row
    )


def is_text(cells: Sequence[str]) -> bool:
    """Whether most of these cells are words, so that the rest are not meant as numbers."""
    filled = [cell for cell in (cell.strip().lower() for cell in cells) if cell not in _MISSING]
    words = [cell for cell in filled if not is_number(cell) and not _GROUPED.fullmatch(cell)]
    return 2 * len(words) > len(filled)


def parse_text(cells: Sequence[str]) -> np.ndarray:
    words = [cell.strip() for cell in cells]
    if all(word.lower() in _TRUTH for word in words):
        return np.array([_TRUTH[word.lower()] for word in words])
    return np.array(words, str)


def parse_numbers(
    name: str, cells: Sequence[str], lines: Sequence[int], decimal_commas: bool
) -> np.ndarray:
    """int64 if all cells are whole numbers, else float64 with NaN for what is missing."""
    if decimal_commas:
        # Swapped, so that a point among decimal commas is refused and not misread.
        cells = [cell.replace(".", "?").replace(",", ".") for cell in cells]
    for kind in np.int64, np.float64:
        with suppress(ValueError, OverflowError):
            return np.array(cells, kind)
    values = np.full(len(cells), np.nan)
    for row, cell in enumerate(cells):
        try:
            values[row] = float(cell)
        except ValueError:
            if cell.strip().lower() in _MISSING:
                continue
            shown = cell.replace(".", ",").replace("?", ".") if decimal_commas else cell
            raise DataError(
                f"line {lines[row]}, column {name}: {shown[:40]!r} is not clearly a number; write "
                "numbers with one kind of decimal mark, and without units or thousands separators"
            ) from None
    return values
