"""Level tables; kernels/tf_levels.h explains them."""

from typing import Any

import numpy as np

from treeframe import ctext, paths
from treeframe.forest import Forest
from treeframe.layouts.leaves import distinct_values, padded
from treeframe.layouts.ranks import HEAP, rank_thresholds, searches_and_ranks, starts
from treeframe.layouts.sets import FIXED_SETS, distinct_pairs

LEVEL = ctext.words("tf_level", "n_tables n_runs")
RUN = ctext.words("tf_run", "column first")
RUNGS = ctext.words("tf_rungs", "levels tables runs values")
TABLE_SPLITS = 64
LEAF = 1 << 15
RANK_VECTORS = 17  # from one column of ranks to the next


def _leaf_numbers(
    forest: Forest, words: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The values, each tree's first row of them, and each leaf's row from there."""
    if len(values) <= LEAF:
        return values, np.zeros(forest.n_trees, int), words[forest.is_leaf] // values.shape[1]
    values, rows = distinct_values(forest, per_tree=True)
    first = rows[forest.first_leaves]
    return padded(values), first, rows - first[forest.tree_of_node[forest.is_leaf]]


def level_tables(
    forest: Forest, words: np.ndarray, values: np.ndarray
) -> tuple[dict[str, Any], np.ndarray] | None:
    """Fields of `tf_blocks`, and the feature of each search. `words` and `values` are those of the
    lockstep layout. None if a tree is a single leaf, or too large for numbers of 16 bits."""
    if forest.is_leaf[forest.roots].any():
        return None
    splits, depth = np.flatnonzero(~forest.is_leaf), paths.depths(forest)
    pairs, of_split = distinct_pairs(forest.feature[splits], words[splits])
    search, rank = np.array(searches_and_ranks(pairs >> 32))[:, of_split]
    tree_levels = np.maximum.reduceat(depth, forest.roots) + 1  # the last is empty, and ends it
    level = starts(tree_levels)[forest.tree_of_node[splits]] + depth[splits]
    order = np.lexsort((search, level))
    splits, search, rank, level = splits[order], search[order], rank[order], level[order]

    n_splits = np.bincount(level, minlength=tree_levels.sum())
    values, first_values, leaf = _leaf_numbers(forest, words, values)
    if max(n_splits.max(), leaf.max() + 1) > LEAF:
        return None
    number, standing = np.arange(len(splits)) - starts(n_splits)[level], np.zeros_like(depth)
    standing[splits], standing[forest.is_leaf] = number, LEAF + leaf

    begins = (number == 0) | (np.diff(search, prepend=0) != 0)
    levels, runs = np.zeros(len(n_splits), LEVEL), np.zeros(begins.sum(), RUN)
    levels["n_tables"] = n_tables = -(-n_splits // TABLE_SPLITS)
    levels["n_runs"] = n_runs = np.bincount(level[begins], minlength=len(levels))
    runs["column"] = 8 * (FIXED_SETS + RANK_VECTORS * search[begins])
    runs["first"] = number[begins] * 0x10001
    tables = np.zeros((n_tables.sum(), 3, TABLE_SPLITS), np.uint16)
    least = (2 * rank - ~forest.missing_left[splits]) ^ 0x8000
    tables[starts(n_tables)[level] + number // TABLE_SPLITS, :, number % TABLE_SPLITS] = (
        np.column_stack([least, standing[forest.left[splits]], standing[forest.right[splits]]])
    )
    rungs = np.zeros(forest.n_trees, RUNGS)
    rungs["levels"] = first = starts(tree_levels)
    rungs["tables"], rungs["runs"] = starts(n_tables)[first], starts(n_runs)[first]
    rungs["values"] = first_values * values.shape[1]

    searches, searched, digits, sets = rank_thresholds(pairs >> 32, pairs & 0xFFFFFFFF, False, HEAP)
    searches["bitmaps"] = FIXED_SETS + RANK_VECTORS * np.arange(len(searches))
    fields = {"searches": searches, "digits": digits, "thresholds": sets.thresholds}
    fields |= {"rungs": rungs, "levels": levels, "level_tables": tables, "runs": runs}
    n_bitmaps = FIXED_SETS + RANK_VECTORS * len(searches)
    return fields | {"values": values, "n_bitmaps": n_bitmaps}, searched
