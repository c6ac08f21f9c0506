"""The builds of a forest that are worth telling apart."""

import bisect
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from treeframe import Forest, Options
from treeframe.layouts import if_else
from treeframe.options import BETA_SCOPES, PARAMETERS, TREE_ORDERS
from treeframe.targets import GENERATED_LAYOUTS, Target

FLAGS = (("-O2",), ("-O1",), ("-O3",), ("-Os",))
TAUS = (3, 8, 25)
INTERLEAVES = (2, 4, 8, 16, 32, 64, 128)
BLOCK_TREES = (4, 16, 32, 64)
SLICE_ROWS = (0.25, 0.5, 1.0, 2.0, 4.0, 8.0)


def _up_to(values: Sequence[int], enough: int) -> list[int]:
    """Past the first value that is enough, all give the same build."""
    return list(values[: bisect.bisect_left(values, enough) + 1])


def _axes(layout: str, forest: Forest, exported: bool) -> dict[str, Sequence[Any]]:
    generated = layout in GENERATED_LAYOUTS
    levels: dict[str, Sequence[Any]] = {
        "tau": TAUS,
        "block_trees": _up_to(BLOCK_TREES, forest.n_trees),
        "slice_rows": SLICE_ROWS,
    }
    axes = {name: values for name, values in levels.items() if name in PARAMETERS[layout]}
    # Interleaving and order matter only where trees are walked together. And in this process the
    # other layouts' kernels are compiled already, so flags cannot change them.
    if layout == "lockstep":
        interleaves = _up_to(INTERLEAVES, forest.n_trees)
        interleaves[-1] = max(interleaves[-1], Options().interleave)  # the usual one is among them
        axes |= {"interleave": interleaves, "tree_order": TREE_ORDERS}
    return axes | ({"flags": FLAGS} if generated or exported else {})


def _kernels(forest: Forest, target: Target) -> Iterator[dict[str, Any]]:
    sizes = np.add.reduceat(if_else.node_bytes(forest, target), forest.roots)
    betas = sorted({target.code_cache_bytes // 16, target.code_cache_bytes, target.beta})
    for scope, whole in zip(BETA_SCOPES, (sizes.max(), sizes.sum()), strict=True):
        yield from ({"beta": beta, "beta_scope": scope} for beta in _up_to(betas, whole))


def candidates(
    forest: Forest, target: Target, layouts: Sequence[str], exported: bool
) -> list[Options]:
    """`exported` builds are compiled from C whatever their layout."""
    found = []
    for layout in layouts:
        if layout.endswith("if-else") and forest.n_nodes > if_else.MAX_NODES:
            continue
        axes = _axes(layout, forest, exported)
        for kernel in _kernels(forest, target) if "beta" in PARAMETERS[layout] else [{}]:
            for values in itertools.product(*axes.values()):
                found.append(Options(layout, **kernel, **dict(zip(axes, values, strict=True))))
        if "level_tables" in PARAMETERS[layout]:  # they slice nothing, so one build will do
            found.append(Options(layout, level_tables=True))
    return found


def describe(options: Options) -> str:
    """The layout, and those of its options that are not the defaults."""
    changed = {
        name: " ".join(value) if isinstance(value, tuple) else value
        for name, value in vars(options).items()
        if value != getattr(Options(options.layout), name)
    }
    return " ".join([options.layout, *(f"{name}={value}" for name, value in changed.items())])
