"""Write CSV tables."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fact_data.tables.names import Table

_CELLS_AT_ONCE = 2**18


def _text_cell(word: str) -> str:
    if word.startswith(("=", "+", "-", "@", "\t", "\r")):
        word = "'" + word  # or a spreadsheet would run it as a formula
    if not word or any(mark in word for mark in '",\r\n'):
        word = '"' + word.replace('"', '""') + '"'
    return word


def _cells(values: np.ndarray) -> list[Any]:
    if values.dtype.kind in "USO":
        return [_text_cell(word) for word in values.astype(str).tolist()]
    return values.tolist()


class Writer:
    """CSV has no place for attributes, so they are left out."""

    def __init__(self, path: Path, attributes: Mapping[str, Any]) -> None:
        self._file = path.open("w", encoding="utf-8", newline="")

    def append(self, table: Table) -> None:
        flat = {
            "_".join([name, *map(str, index)]): values[:, *index]
            for name, values in table.items()
            for index in np.ndindex(values.shape[1:])
        }
        if not self._file.tell():
            self._file.write(",".join(map(_text_cell, flat)) + "\n")
        # One format for a whole line takes half the time of the csv module. Nine digits bring back
        # the bits of a float32.
        line = ",".join("%.9g" if each.dtype == np.float32 else "%s" for each in flat.values())
        rows = max(_CELLS_AT_ONCE // len(flat), 1)
        for start in range(0, len(next(iter(flat.values()))), rows):
            columns = [_cells(values[start : start + rows]) for values in flat.values()]
            self._file.writelines(map(f"{line}\n".__mod__, zip(*columns, strict=True)))

    def close(self) -> None:
        self._file.close()
