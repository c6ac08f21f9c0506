"""Write CSV tables."""

from collections.abc import Iterable
from itertools import groupby
from pathlib import Path

import numpy as np
import orjson

from fact_data.tables.columns import Table

_CELLS_AT_ONCE = 2**17


def _text_cell(word: str) -> bytes:
    if word.startswith(("=", "+", "-", "@", "\t", "\r")):
        word = "'" + word  # or a spreadsheet would run it as a formula
    if not word or any(mark in word for mark in '",\r\n'):
        word = '"' + word.replace('"', '""') + '"'
    return word.encode()


def _json_type(values: np.ndarray) -> str | None:
    """The column's type, if JSON can spell its values."""
    plain = values.dtype.kind in "iu" or (values.dtype.char in "fd" and not np.isinf(values).any())
    return values.dtype.name if plain else None


def _cells(values: np.ndarray) -> Iterable[bytes]:
    if values.dtype.kind in "biuf":
        return map(str.encode, map(str, values.tolist()))
    texts = values.astype(str) if values.dtype.kind == "S" else values
    return (_text_cell(str(word)) for word in texts.tolist())


def _lines(columns: list[np.ndarray]) -> bytes:
    """Neighbouring columns of one type are printed as a JSON matrix, whose rows are CSV already.

    orjson does that five times as fast as Python, with the fewest digits that bring back the bits.
    """
    parts: list[Iterable[bytes]] = []
    for kind, group in groupby(columns, _json_type):
        if kind is None:
            parts += map(_cells, group)
            continue
        matrix = np.array(list(group), kind).T.copy()
        text = orjson.dumps(matrix, option=orjson.OPT_SERIALIZE_NUMPY)
        parts.append(text[2:-2].replace(b"null", b"nan").split(b"],["))
    return b"\n".join(map(b",".join, zip(*parts, strict=True))) + b"\n"


class Writer:
    """CSV has no place for attributes."""

    def __init__(self, path: Path) -> None:
        self._path, self._file = path, path.open("w+b")

    def append(self, table: Table) -> None:
        flat = {
            "_".join([name, *map(str, index)]): values[:, *index]
            for name, values in table.items()
            for index in np.ndindex(values.shape[1:])
        }
        if not self._file.tell():
            self._file.write(b",".join(map(_text_cell, flat)) + b"\n")
        rows = max(_CELLS_AT_ONCE // len(flat), 1)
        for start in range(0, len(next(iter(flat.values()))), rows):
            self._file.write(_lines([values[start : start + rows] for values in flat.values()]))

    def add_columns(self, names: list[str], rows: int) -> None:
        """NaN in the rows so far, which must all be written anew."""
        self._path.unlink()
        old, self._file = self._file, self._path.open("w+b")
        old.seek(0)
        with old:
            ending, quotes = b",".join([b"", *map(_text_cell, names)]), 0
            for line in old:
                if (quotes := quotes + line.count(b'"')) % 2:  # a line break within a cell
                    self._file.write(line)
                else:
                    self._file.write(line[:-1] + ending + b"\n")
                    ending = b",nan" * len(names)

    def close(self) -> None:
        self._file.close()
