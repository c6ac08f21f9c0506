"""Whether a table's features were made with a model's cleaning."""

from dataclasses import fields
from pathlib import Path

from fact_data.errors import DataError
from fact_data.streams import blaming
from fact_data.tables import table_attributes
from fact_filter.chain import Cleaning


def stated_cleaning(path: Path) -> Cleaning | None:
    """`features` notes its levels in the table. Other programs, and CSV files, do not."""
    attributes = {} if path.is_dir() else table_attributes(path)
    levels = [attributes.get(field.name) for field in fields(Cleaning)]
    if any(level is None for level in levels):
        return None
    with blaming(path):
        core, boundary, time_limit, min_pixels = map(float, levels)  # type: ignore[arg-type]
        return Cleaning(core, boundary, time_limit, int(min_pixels))


def check_cleaning(path: Path, expected: Cleaning) -> None:
    if (stated := stated_cleaning(path)) not in (None, expected):
        raise DataError(
            f"{path} was made with {stated}, but the model needs {expected}; "
            "make it again with `fact-filter features --model`"
        )
