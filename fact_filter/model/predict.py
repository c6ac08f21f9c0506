"""A model's estimates and verdicts for a table, with the bits that the daemon computes."""

from collections.abc import Collection

import numpy as np

from fact_data.camera import PITCH_MM
from fact_data.errors import DataError
from fact_data.tables import Table
from fact_filter.chain import MEASURED
from fact_filter.model._estimate import (
    INPUTS,
    ROLES,
    CompiledModel,
    conclude,
    reads_soft_image,
    verdicts,
)
from fact_filter.model.inputs import (
    TABLE_INPUTS,
    ZENITH,
    axis_inputs,
    check_numbers,
    columns_for,
    image_inputs,
    is_physics,
    stack,
)
from fact_filter.model.model import Model
from fact_filter.model.regions import DIRECTION, ENERGY, ESTIMATES, SOURCE

_ROLES_FOR = {
    "score": ("classifier",),
    **dict.fromkeys(DIRECTION, ("distance", "sign")),
    ENERGY: ("energy",),
}
MOST_GAPS = 0.02  # the share of images for which a column may lack a value in training
FEW_IMAGES = 10  # fewer tell nothing about their table


def columns_needed(model: Model, estimate: str = "score") -> list[str]:
    """The measured columns without which the model cannot give this estimate."""
    inputs = [name for role in _ROLES_FOR[estimate] for name in model.forests[role].inputs]
    if estimate in DIRECTION:
        inputs += axis_inputs(model.forests["distance"].inputs)
    return columns_for(inputs)


def check_columns(model: Model, columns: Collection[str]) -> None:
    if missing := [name for name in columns_needed(model) if name not in columns]:
        cause = f"the table lacks columns that the model uses: {', '.join(missing)}"
        if not set(missing) & set(columns_for(TABLE_INPUTS)):
            cause += "; `fact-filter train --inputs tables` makes a model that needs none of them"
        raise DataError(cause)


def are_known(inputs: np.ndarray, most_gaps: float = MOST_GAPS) -> np.ndarray:
    """Which columns of [images, INPUTS] a forest can rely on. One with gaps, as where tables with
    different columns were joined, tells where a row came from rather than what it is."""
    return np.isnan(inputs).sum(axis=0) < max(most_gaps * len(inputs), FEW_IMAGES)


def check_images(model: Model, inputs: np.ndarray, most_gaps: float = MOST_GAPS) -> None:
    """The classifier's columns have values, and are in the units that it knows."""
    names = model.forests["classifier"].inputs
    known = are_known(inputs, most_gaps)
    if empty := [name for name in names if not known[INPUTS.index(name)]]:
        raise DataError(f"many images have no value for {', '.join(empty)}, which the model uses")
    check_units(inputs)


def check_units(inputs: np.ndarray) -> None:
    if len(inputs) < FEW_IMAGES:
        return
    if inputs[:, INPUTS.index("length")].max() < PITCH_MM / 4:
        raise DataError("no image is as long as a pixel: length and width must be in mm")
    if np.abs(inputs[:, INPUTS.index("delta")]).max() > 7:
        raise DataError("delta exceeds a full turn: it must be in radians")


def possible_estimates(model: Model, columns: Collection[str]) -> list[str]:
    return [
        name
        for name in ESTIMATES
        if _ROLES_FOR[name][0] in model.forests and set(columns_needed(model, name)) <= set(columns)
    ]


def estimate_images(compiled: CompiledModel, inputs: np.ndarray, names: list[str]) -> Table:
    """These estimates for [images, INPUTS]."""
    model = compiled.model
    check_images(model, inputs, most_gaps=1)
    outputs = np.full((len(inputs), len(ROLES)), np.nan)
    for role in {role for name in names for role in _ROLES_FOR[name]}:
        rows = inputs.take(model.forests[role].columns, axis=1)
        outputs[:, ROLES.index(role)] = compiled.forests[role].predict(rows)
    soft_axis = model.has_direction and reads_soft_image(model.forests["distance"].inputs)
    concluded = conclude(inputs, outputs, soft_axis)
    return {name: concluded[:, ESTIMATES.index(name)] for name in names}


def estimate(compiled: CompiledModel, table: Table) -> dict[str, np.ndarray]:
    """The score, and direction and energy where the model and the table's columns allow.

    The score is 0 without an image, and NaN for triggers other than physics.
    """
    check_columns(compiled.model, table)
    check_numbers(table, (*MEASURED, *SOURCE, ZENITH, "trigger_type"))
    names = possible_estimates(compiled.model, table)
    inputs, judged = image_inputs(table)
    estimates = {name: np.full(len(judged), np.nan, np.float32) for name in names}
    estimates["score"][is_physics(table)] = 0
    for name, values in estimate_images(compiled, inputs, names).items():
        estimates[name][judged] = values
    return estimates


def predict(
    compiled: CompiledModel, table: Table, on_source: bool = False
) -> dict[str, np.ndarray]:
    """The estimates and `keep`. With `on_source`, rows with a source position are cut on it."""
    estimates = estimate(compiled, table)
    sources = np.full((len(estimates["score"]), 2), np.nan, np.float32)
    if on_source:
        if compiled.model.on_source is None:
            raise ValueError("the model has no on-source cuts: it was trained without directions")
        needed = [*columns_needed(compiled.model, DIRECTION[0]), *SOURCE]
        if missing := [name for name in needed if name not in table]:
            raise DataError(f"on-source cuts need the columns {', '.join(missing)}")
        sources = stack(table, SOURCE)
    keep, _ = verdicts(compiled.model, stack(estimates, ESTIMATES), sources)
    return estimates | {"keep": keep}
