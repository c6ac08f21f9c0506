"""Write CSV tables."""

import csv
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fact_data.tables.names import Table

_CELLS_AT_ONCE = 2**18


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
