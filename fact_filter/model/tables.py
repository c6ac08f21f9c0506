"""Whether a table's features were made with a model's cleaning."""

from collections.abc import Mapping
from dataclasses import astuple, fields
from pathlib import Path
from typing import Any

import numpy as np

from fact_data.errors import DataError
from fact_data.streams import blaming
from fact_data.tables import table_attributes
from fact_filter.chain import Cleaning


def stated_cleaning(path: Path) -> Cleaning | None:
    """`features` and the receiver note their levels. Other programs, and CSV files, do not."""
    if path.is_dir():
        stated = {stated_cleaning(file) for file in path.rglob("summaries-*.h5")} - {None}
        if len(stated) > 1:
            raise DataError(f"{path} mixes runs of different cleanings; name the runs of one")
        return stated.pop() if stated else None
    return cleaning_in(path, table_attributes(path))


def cleaning_in(path: Path, attributes: Mapping[str, Any]) -> Cleaning | None:
    attributes = {"dark_noise_pe": 0, **attributes}  # version 1 had fixed levels
    levels = [attributes.get(field.name) for field in fields(Cleaning)]
    if any(level is None for level in levels):
        return None
    with blaming(path):
        core, boundary, time_limit, min_pixels, noise = map(float, levels)  # type: ignore[arg-type]
        return Cleaning(core, boundary, time_limit, int(min_pixels), noise)


def is_same_cleaning(one: Cleaning, other: Cleaning) -> bool:
    """The chain reads the levels as float32, and so the summaries record them."""
    return np.array_equal(np.array(astuple(one), "f4"), np.array(astuple(other), "f4"))


def check_cleaning(path: Path, expected: Cleaning) -> None:
    if (stated := stated_cleaning(path)) and not is_same_cleaning(stated, expected):
        raise DataError(
            f"{path} was made with {stated}, but the model needs {expected}; "
            "make it again with `fact-filter features --model`"
        )
