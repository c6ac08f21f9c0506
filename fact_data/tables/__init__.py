"""Tables with one row per event, as HDF5 or CSV. In memory a table is a dict of columns."""

from fact_data.tables.files import (
    TableWriter,
    check_table_path,
    concatenate,
    iter_table,
    read_table,
    table_attributes,
    table_columns,
    table_length,
    write_table,
)
from fact_data.tables.names import Table

__all__ = [
    "Table",
    "TableWriter",
    "check_table_path",
    "concatenate",
    "iter_table",
    "read_table",
    "table_attributes",
    "table_columns",
    "table_length",
    "write_table",
]
