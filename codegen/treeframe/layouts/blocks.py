"""Tables for the blocked and sliced layouts; kernels/tf_descent.h and tf_sliced.h explain them."""

import math
from typing import NamedTuple

import numpy as np

from treeframe import ctext, paths
from treeframe.forest import Forest
from treeframe.layouts.leaves import ForestTables, padded
from treeframe.layouts.lockstep import LockstepTables, places
from treeframe.layouts.ranks import rank_thresholds, starts
from treeframe.layouts.tops import Tops, choose_tops
from treeframe.options import Options


def _words(*names: str) -> list[tuple[str, type]]:
    return [(name, np.uint32) for name in names]


QUAD = ctext.record("tf_quad", [*_words("feature", "n_searches"), ("slots", np.uint32, 4)])
TOP = ctext.record("tf_top", _words("splits", "n_splits", "kind", "first", "steps"))
SPLIT = ctext.record("tf_split", [("coarse", np.uint32), ("places", np.uint64)], align=False)
TO_VALUES, TO_LEAVES, TO_NODES = range(3)
OWN_VALUES_BYTES = 1 << 15  # a tree with more shares its values, to keep them in cache


class BlockTables(NamedTuple):
    """`tf_blocks`, field for field."""

    n_quads: int
    n_slots: int
    n_bitmaps: int
    most_splits: int
    block_trees: int
    work_bytes: int
    quads: np.ndarray
    searches: np.ndarray
    thresholds: np.ndarray
    tops: np.ndarray
    splits: np.ndarray
    missing: np.ndarray
    exits: np.ndarray
    values: np.ndarray


def _quads(
    searched: np.ndarray, walked: dict[int, int], spare_slot: int, n_features: int
) -> tuple[np.ndarray, np.ndarray]:
    """Cover the features with runs of four; also give each search's place in its run.

    `searched` has the feature of each search, and `walked` the slot of each that walks read.
    """
    firsts: list[int] = []
    for feature in sorted({*searched.tolist(), *walked}):
        if not firsts or feature >= firsts[-1] + 4:
            firsts.append(max(0, min(feature, n_features - 4)))
    quads = np.zeros(len(firsts), QUAD)
    quads["feature"] = firsts
    for quad, start in zip(quads, firsts, strict=True):
        quad["slots"] = [walked.get(start + i, spare_slot + 2 * i) for i in range(4)]
    quad_of_search = np.searchsorted(quads["feature"], searched, side="right") - 1
    quads["n_searches"] = np.bincount(quad_of_search, minlength=len(quads))
    return quads, searched - quads["feature"][quad_of_search]


def _exit_tables(
    forest: Forest, tops: Tops, exit_places: np.ndarray, shared: ForestTables, nodes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The `tops`, `exits` and `values` of the tables."""
    n_exits = tops.n_splits + 1
    own_values = tops.whole & (n_exits * shared.stride * 8 <= OWN_VALUES_BYTES)
    kind = np.where(own_values, TO_VALUES, np.where(tops.whole, TO_LEAVES, TO_NODES))
    exit_kind = np.repeat(kind, n_exits)
    exits = np.where(exit_kind == TO_NODES, exit_places, nodes["threshold"][exit_places])
    common = shared.values[: 0 if own_values.all() else None]
    own = forest.values[forest.leaf_of_node[tops.exits[exit_kind == TO_VALUES]]]

    table = np.zeros(forest.n_trees, TOP)
    table["splits"], table["n_splits"] = starts(tops.n_splits), tops.n_splits
    table["kind"], table["steps"] = kind, tops.steps
    table["first"] = np.where(
        own_values,
        common.size + starts(n_exits * own_values) * shared.stride,
        starts(n_exits * ~own_values),
    )
    return table, exits[exit_kind != TO_VALUES].astype(np.uint32), np.vstack([common, padded(own)])


def block_tables(
    forest: Forest,
    shared: ForestTables,
    lockstep: LockstepTables,
    options: Options,
    vector_bytes: int,
) -> BlockTables:
    block_rows, unit = 8 * vector_bytes, vector_bytes // 8
    least_share = math.inf if options.layout == "blocked" else options.slice_rows / block_rows
    tops, place = choose_tops(forest, paths.path_probabilities(forest), least_share), places(forest)
    sliced = forest.feature[tops.splits]
    keys = lockstep.nodes["threshold"][place[tops.splits]]
    ranking = rank_thresholds(sliced, keys, vector_bytes)
    splits = np.zeros(len(keys), SPLIT)
    splits["coarse"] = unit * ranking.coarse
    for i, part in enumerate([ranking.coarse - ranking.fine, tops.exit, tops.low, tops.high]):
        splits["places"] |= (unit * part).astype(np.uint64) << np.uint64(16 * i)

    walks = ~forest.is_leaf
    walks[tops.splits] = False
    walked = np.flatnonzero(np.bincount(forest.feature[walks]))
    slots = 2 + 2 * np.searchsorted(lockstep.columns, walked)
    spare_slot = int(slots.max(initial=0)) + 2
    quads, ranking.searches["column"] = _quads(
        ranking.features,
        dict(zip(walked.tolist(), slots.tolist(), strict=True)),
        spare_slot,
        forest.n_features,
    )
    table, exits, values = _exit_tables(forest, tops, place[tops.exits], shared, lockstep.nodes)
    most_splits, block_trees = int(tops.n_splits.max()), min(options.block_trees, forest.n_trees)
    work_bytes = (  # as tf_start_work shares them out
        4 * (spare_slot + 8) * (block_rows + 16)
        + (12 * block_trees + 16 * shared.stride) * block_rows
        + (ranking.n_bitmaps + most_splits + 9) * vector_bytes
        + 4 * shared.scratch_words
        + 64
    )
    return BlockTables(
        n_quads=len(quads),
        n_slots=spare_slot + 8,
        n_bitmaps=ranking.n_bitmaps,
        most_splits=most_splits,
        block_trees=block_trees,
        work_bytes=work_bytes,
        quads=quads,
        searches=ranking.searches,
        thresholds=ranking.thresholds,
        tops=table,
        splits=splits,
        missing=ranking.missing * ~forest.missing_left[tops.splits],
        exits=exits,
        values=values,
    )
