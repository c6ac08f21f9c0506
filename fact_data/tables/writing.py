"""Write tables, in the format that their name says."""

from collections.abc import Mapping
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fact_data.errors import DataError
from fact_data.publish import check_free, publish
from fact_data.tables.columns import Table, length
from fact_data.tables.reading import HDF5_SUFFIXES

if TYPE_CHECKING:  # the daemon reads tables, but lacks the writers' libraries
    from fact_data.tables import csv_writer, hdf5_writer


def check_table_path(path: Path, overwrite: bool) -> None:
    """Refuse a name that no table can be written to. Call it before long work."""
    if path.suffix.lower() not in (*HDF5_SUFFIXES, ".csv"):
        raise DataError(f"{path}: a table's name must end in .h5, .hdf5 or .csv")
    check_free(path, overwrite)


def _writer_for(
    suffix: str, draft: Path, attributes: Mapping[str, Any]
) -> "hdf5_writer.Writer | csv_writer.Writer":
    if suffix in HDF5_SUFFIXES:
        from fact_data.tables import hdf5_writer

        return hdf5_writer.Writer(draft, attributes)
    from fact_data.tables import csv_writer

    return csv_writer.Writer(draft)


class TableWriter:
    """Appends chunks to a table, which appears under its name when the `with` block ends well."""

    def __init__(
        self,
        path: str | PathLike[str],
        attrs: Mapping[str, Any] | None = None,
        overwrite: bool = False,
    ) -> None:
        self._path, self._attrs, self._overwrite = Path(path), attrs or {}, overwrite
        check_table_path(self._path, overwrite)
        self._names: list[str] = []
        self.rows = 0

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            draft = stack.enter_context(publish(self._path, self._overwrite))
            self._writer = _writer_for(self._path.suffix.lower(), draft, self._attrs)
            stack.callback(self._writer.close)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: Any) -> None:
        self._stack.__exit__(*exception)

    def append(self, columns: Mapping[str, Any]) -> None:
        self._names = self._names or list(columns)
        if not columns:
            raise DataError("a table needs a column")
        if odd := set(self._names) ^ set(columns):
            raise DataError(f"only some rows have the columns {', '.join(sorted(odd))}")
        table = {name: np.asarray(columns[name]) for name in self._names}
        rows = length(table)
        self._writer.append(table)
        self.rows += rows

    def append_with_gaps(self, table: Table) -> None:
        """A column that only some chunks have is NaN for the others."""
        if self._names and not length(table):
            return
        new = [name for name in table if name not in self._names]
        if new and self._names:
            self._writer.add_columns(new, self.rows)
        self._names += new
        gap = np.full(length(table), np.nan)
        self.append({name: table.get(name, gap) for name in self._names})


def write_table(
    path: str | PathLike[str],
    columns: Mapping[str, Any],
    attrs: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> None:
    """Write HDF5 or CSV, as the name says. Attributes are numbers, text or arrays."""
    with TableWriter(path, attrs, overwrite) as writer:
        writer.append(columns)
