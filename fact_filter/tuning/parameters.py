"""The parameters that can be searched, their default ranges, and the settings that they become."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from fact_data.camera import N_CELLS, N_PIXELS
from fact_filter.chain import STANDARD_CLEANING, Cleaning
from fact_filter.chain.cleaning import MAX_LEVEL_PE, MIN_LEVEL_PE
from fact_filter.model import INPUTS
from fact_filter.refinement import RefineSettings
from fact_filter.training.settings import BOOSTED, BOOSTING, KINDS, REPRODUCIBLE, ForestSettings
from fact_filter.tuning.space import Choice, Parameter, Point, Range, Space
from fact_filter.tuning.space_file import Domain, number, one_of, or_null, read_space, whole
from fact_filter.tuning.trials import POPULATION


def _is_subset(value: Any) -> bool:
    if not isinstance(value, str):
        return whole(1)[1](value)
    names = value.split(",")
    return len(set(names)) == len(names) and set(names) <= set(INPUTS)


FOREST: dict[str, Domain] = {
    "trees": whole(1, 10_000),
    "max_depth": or_null(whole(1)),
    "max_leaves": or_null(whole(2)),
    "min_leaf_rows": whole(1),
    "split_share": number(1e-6, 1),
}
KIND = {"kind": one_of(*KINDS), "learning_rate": number(1e-3, 1)}
FEATURES = {"features": (f"a count, or a list of names among {', '.join(INPUTS)}", _is_subset)}
SGD: dict[str, Domain] = {
    "penalty": number(1e-6, 1e9),
    "rate": number(1e-6, 1e3),
    "decay": number(1e-3, 1),
}
CLEANING: dict[str, Domain] = {
    "core_pe": number(MIN_LEVEL_PE, MAX_LEVEL_PE),
    "boundary_pe": number(MIN_LEVEL_PE, MAX_LEVEL_PE),
    "time_limit_samples": number(0.1, N_CELLS),
    "min_pixels": whole(2, N_PIXELS),
}
REFINEMENT = SGD | {"passes": whole(1, 1000)}
MODEL = KIND | FOREST | FEATURES | {"refine": one_of(True, False)} | REFINEMENT | CLEANING
FEDERATION: dict[str, Domain] = {
    "local_steps": whole(0),
    "site_share": number(1e-6, 1),
    "mu": number(0, 1e6),
    "rate": SGD["rate"],
    "penalty": SGD["penalty"],
}

DEFAULT_SGD: dict[str, Parameter] = {
    "penalty": Range(1.0, 1000.0, log=True),
    "rate": Range(0.1, 8.0, log=True),
    "decay": Range(0.4, 1.0),
}
# Each new cleaning costs a pass over the events, so there are few.
DEFAULT_CLEANING: dict[str, Parameter] = {
    "core_pe": Choice((4.0, 5.0, 6.5)),
    "boundary_pe": Choice((2.5, 3.5)),
}


def _default_model(n_inputs: int) -> dict[str, Parameter]:
    return {
        "kind": Choice(KINDS),
        "trees": Range(4, 128, log=True, integer=True),
        "max_depth": Range(4, 24, log=True, integer=True),
        "max_leaves": Range(16, 2048, log=True, integer=True),
        "min_leaf_rows": Range(1, 64, log=True, integer=True),
        "split_share": Range(0.1, 0.6, log=True),
        "features": Range((n_inputs + 2) // 3, n_inputs, integer=True),
        "refine": Choice((True, False)),
        "penalty": Range(4.0, 400.0, log=True),
    }


def read_model_space(path: Path, can_clean: bool, strategy: str) -> dict[str, Parameter]:
    parameters = read_space(path, SGD if strategy == POPULATION else MODEL)
    if not can_clean and (levels := [name for name in parameters if name in CLEANING]):
        raise ValueError(
            f"{path}: {levels[0]} cannot be searched on feature tables, whose events are cleaned "
            "already; give raw event files, or no files to use the simulator"
        )
    return parameters


def model_space(given: Mapping[str, Parameter] | None, n_inputs: int, can_clean: bool) -> Space:
    parameters = given or _default_model(n_inputs) | (DEFAULT_CLEANING if can_clean else {})
    switches = {"learning_rate": ("kind", BOOSTED), **dict.fromkeys(REFINEMENT, ("refine", True))}
    return Space(parameters, switches)


def federation_space(path: Path | None, sites: int, rows: int) -> Space:
    """`rows` is what a typical site learns from."""
    default: dict[str, Parameter] = {
        "local_steps": Range(max(rows // 16, 1), 4 * rows, log=True, integer=True),
        "site_share": Choice(tuple(sorted({0.5, 0.75, 1.0} if sites > 2 else {1.0}))),
        "mu": Range(1e-5, 1.0, log=True),
        "rate": Range(0.25, 8.0, log=True),
    }
    return Space(read_space(path, FEDERATION) if path else default)


def usual_point(n_inputs: int) -> Point:
    """What `train` does, as nearly as the default space can say it."""
    forest = BOOSTING
    usual = {"features": n_inputs, "refine": False, "penalty": float(forest.trees)}
    return asdict(REPRODUCIBLE) | asdict(forest) | asdict(STANDARD_CLEANING) | usual


def _among(point: Point, names: Mapping[str, Domain]) -> Point:
    return {name: point[name] for name in names if name in point}


def forest_settings(point: Point, ranked_inputs: tuple[str, ...]) -> ForestSettings:
    """`ranked_inputs` are those that the events have, the most useful first."""
    subset = point.get("features", len(ranked_inputs))
    inputs = tuple(subset.split(",")) if isinstance(subset, str) else ranked_inputs[:subset]
    # The usual cap on leaves would hide what a search over depths is after.
    by_depth: Point = {"max_leaves": None} if "max_depth" in point else {}
    usual = BOOSTING if point.get("kind", BOOSTED) == BOOSTED else ForestSettings()
    return replace(
        usual, inputs=inputs, stop_early=False, **by_depth | _among(point, KIND | FOREST)
    )


def refine_settings(point: Point, seed: int) -> RefineSettings | None:
    """L-BFGS ends at one optimum whatever SGD did, so it is left out when SGD is searched."""
    if not point.get("refine", bool(REFINEMENT.keys() & point.keys())):
        return None
    finish = not {"rate", "decay", "passes"} & point.keys()
    return replace(REPRODUCIBLE, finish=finish, seed=seed, **_among(point, REFINEMENT))


def cleaning_settings(point: Point) -> Cleaning:
    return replace(STANDARD_CLEANING, **_among(point, CLEANING))
