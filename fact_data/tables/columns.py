"""A table in memory: a dict of arrays of one length."""

from collections.abc import Iterable, Sequence

import numpy as np

from fact_data.errors import DataError

Table = dict[str, np.ndarray]

MAX_COLUMNS = 2000
_WIDEST_FIXED_TEXT = 100


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise DataError(f"{columns} columns are more than the limit of {MAX_COLUMNS}")


def length(table: Table) -> int:
    lengths = {len(values) for values in table.values()}
    if len(lengths) > 1:
        raise DataError(f"a table's columns differ in length: {sorted(lengths)}")
    return lengths.pop() if lengths else 0


def text_column(words: Sequence[str] | np.ndarray) -> np.ndarray:
    """NumPy's text gives every cell the room of the longest, so long texts stay Python's."""
    column = np.array(words, object)
    widest = max(map(len, column.flat), default=0)
    return column if widest > _WIDEST_FIXED_TEXT else column.astype(str)


def concatenate(tables: Iterable[Table]) -> Table:
    """The rows of tables with the same columns, one after another."""
    first, *others = tables
    if not others:
        return first
    return {name: np.concatenate([first[name], *(rest[name] for rest in others)]) for name in first}
