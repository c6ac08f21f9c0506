"""Write tables as HDF5, in the layout that hdf5_reader.py describes."""

import errno
import math
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from fact_data.errors import DataError
from fact_data.tables.columns import Table
from fact_data.tables.hdf5_reader import CACHE_BYTES, FORMAT_VERSION, VERSION_KEY

_SPARE_BYTES = 2**23  # for indices and partly filled chunks


def _check_room(folder: Path, data_bytes: int) -> None:
    """HDF5 cannot recover from a full disk: the process would crash when it ends."""
    if shutil.disk_usage(folder).free < data_bytes + _SPARE_BYTES:
        raise OSError(errno.ENOSPC, "Not enough free space for the table", str(folder))


class Writer:
    def __init__(self, path: Path, attributes: Mapping[str, Any]) -> None:
        self._folder = path.parent
        _check_room(self._folder, 0)
        self._file = h5py.File(path, "w", rdcc_nbytes=CACHE_BYTES)
        self._file.attrs.update({**attributes, VERSION_KEY: FORMAT_VERSION})
        self._group = self._file.create_group("events", track_order=True)
        self._datasets: dict[str, h5py.Dataset] = {}

    def append(self, table: Table) -> None:
        # Each column may also have some chunks in its cache that are not on disk yet.
        cached = sum(min(dataset.nbytes, CACHE_BYTES) for dataset in self._datasets.values())
        _check_room(self._folder, cached + sum(values.nbytes for values in table.values()))
        for name, values in table.items():
            dataset = self._datasets.get(name)
            is_text = values.dtype.kind in "USO"
            values = values.astype(object) if is_text else values
            if dataset is None:
                self._create(name, values)
            elif is_text != (dataset.dtype == object):
                raise DataError(f"column {name} mixes numbers and text")
            elif np.can_cast(values.dtype, dataset.dtype):
                start = len(dataset)
                dataset.resize(start + len(values), axis=0)
                dataset[start:] = values
            else:  # such as a CSV column whose first rows were whole numbers
                widened = np.concatenate([dataset[:], values])
                del self._group[name]
                self._create(name, widened)

    def add_columns(self, names: list[str], rows: int) -> None:
        """NaN in the rows so far."""
        if rows:  # else the first values choose the type
            self.append({name: np.full(rows, np.nan) for name in names})

    def _create(self, name: str, values: np.ndarray) -> None:
        if "/" in name or name == ".":
            raise DataError(f"HDF5 does not allow the column name {name!r}")
        is_text = values.dtype == object
        # Equal chunks, because the last one takes its full room on disk however empty it is.
        n_chunks = math.ceil(len(values) / 16384) or 1
        chunk_rows = max(math.ceil(len(values) / n_chunks), 512)
        self._datasets[name] = self._group.create_dataset(
            name,
            data=values,
            dtype=h5py.string_dtype() if is_text else values.dtype,
            maxshape=(None, *values.shape[1:]),
            chunks=(chunk_rows, *values.shape[1:]),
            fletcher32=not is_text,
        )

    def close(self) -> None:
        self._file.close()
