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


def extended(array: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """With these rows at its end. The array must own its memory, and have no views: the system
    then moves its pages, so that it never needs room for two copies."""
    array, start = array.astype(np.result_type(array, rows), copy=False), len(array)
    array.resize((start + len(rows), *array.shape[1:]), refcheck=False)
    array[start:] = rows
    return array


def concatenate(tables: Iterable[Table]) -> Table:
    """The rows of tables with the same columns, one after another. It holds one at a time."""
    joined = next(rest := iter(tables), {})
    for index, table in enumerate(rest):
        joined = {
            name: extended(column if index else column.copy(), table[name])
            for name, column in joined.items()
        }
    return joined
