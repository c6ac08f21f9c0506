"""Read a few columns of a receiver's summaries.

A year has some 30,000 such files, with the names and units that we gave them. The reader for tables
of any origin would spend most of its time on looking at their other columns.
"""

from collections.abc import Collection, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from fact_data import DataError
from fact_data.streams import blaming
from fact_data.tables import Table, read_table
from fact_data.tables.columns import length
from fact_data.tables.hdf5_reader import explaining_damage
from fact_filter.chain import Cleaning
from fact_filter.receiver.reading import MAX_FILE_ROWS

_FACTS = {
    *("night", "run_id", "source_name", "simulated", "model"),
    *("threshold", "source_threshold", "region_threshold", "source_radius_mm"),
    *(field.name for field in fields(Cleaning)),
}


def read_outline(path: Path) -> tuple[dict[str, Any], list[str]]:
    """The attributes that the analysis needs, and the names of the columns."""
    with blaming(path), explaining_damage(), h5py.File(path) as file:
        facts = {name: file.attrs[name] for name in _FACTS.intersection(file.attrs)}
        facts |= {name: int(facts.get(name, 0)) for name in ("night", "run_id")}
        names: list[bytes] = []
        group = file["events"].id
        group.links.iterate(names.append)
        return facts, [name.decode() for name in names]


def read_columns(path: Path, names: Collection[str]) -> Table:
    """Those of the names that the file has."""
    table = {}
    with blaming(path), explaining_damage(), h5py.File(path) as file:
        group = file["events"].id
        for name in names:
            if not group.links.exists(name.encode()):
                continue
            column = h5py.h5d.open(group, name.encode())
            shape, kind = column.shape, column.dtype
            if len(shape) != 1 or kind.kind not in "biuf":
                raise DataError(f"column {name} must hold numbers, one in each row")
            if shape[0] > MAX_FILE_ROWS:
                raise DataError(f"the table is over the limit of {MAX_FILE_ROWS} rows")
            table[name] = np.empty(shape, kind.newbyteorder("="))
            column.read(h5py.h5s.ALL, h5py.h5s.ALL, table[name])
        length(table)
    return table


def read_rows(path: Path, columns: Sequence[str] | None) -> Table:
    """These columns or all. The reader of any table knows their other names, or says which lack."""
    if columns and (table := read_columns(path, columns)).keys() == set(columns):
        return table
    return read_table(path, columns, max_rows=MAX_FILE_ROWS)
