"""Tables for the lockstep layout; kernels/tf_lockstep.h explains it."""

from typing import NamedTuple

import numpy as np

from treeframe import ctext, paths
from treeframe.forest import Forest
from treeframe.layouts.leaves import ForestTables, distinct_values, forest_tables
from treeframe.options import Options

NODE = ctext.record("tf_node", [("threshold", np.uint32), ("link", np.uint32)])
MAX_COLUMNS = 65_535  # their keys are kept on the stack


class LockstepTables(NamedTuple):
    """`tf_lockstep`, field for field."""

    n_columns: int
    slot_bits: int
    interleave: int
    columns: np.ndarray
    roots: np.ndarray
    steps: np.ndarray
    nodes: np.ndarray


class TooLarge(ValueError):
    """The forest does not fit this layout."""


def whole_thresholds(thresholds: np.ndarray) -> np.ndarray:
    """Integers that split int16 features the same way."""
    return np.clip(np.floor(thresholds), -(2**15) - 1, 2**15 - 1).astype(np.int32)


def threshold_keys(thresholds: np.ndarray, int16: bool = False) -> np.ndarray:
    """Keys such that a feature exceeds its threshold just if its own key exceeds this one."""
    if int16:
        return (whole_thresholds(thresholds) + 2**15 + 1).astype(np.uint32)
    bits = np.where(thresholds.view(np.uint32) << 1 == 0, 0, thresholds.view(np.uint32))  # no -0
    return np.where(bits >> 31, ~bits, bits | np.uint32(1 << 31))


def places(forest: Forest) -> np.ndarray:
    """Each node's place. Siblings are adjacent, and the likelier one's subtree follows at once,
    so that a likely path crosses few cache lines."""
    levels, below = paths.split_levels(forest), np.zeros(forest.n_nodes, np.int32)
    for splits in reversed(levels):
        below[splits] = 2 + below[forest.left[splits]] + below[forest.right[splits]]
    place, children = np.zeros_like(below), np.zeros_like(below)
    place[forest.roots], children[forest.roots] = forest.roots, forest.roots + 1
    for splits in levels:
        left, right, at = forest.left[splits], forest.right[splits], children[splits]
        right_first = forest.visits[right] > forest.visits[left]
        place[left], place[right] = at, at + 1
        children[left] = at + 2 + below[right] * right_first
        children[right] = at + 2 + below[left] * ~right_first
    return place


def _columns(forest: Forest) -> np.ndarray:
    """The features to make keys of: all, unless picking out the used ones is quicker."""
    used = np.flatnonzero(np.bincount(forest.feature[~forest.is_leaf], minlength=1))
    dense = 4 * len(used) >= forest.n_features and forest.n_features <= MAX_COLUMNS
    return np.arange(forest.n_features) if dense else used


def _sure_steps(forest: Forest) -> np.ndarray:
    """Per tree, the steps worth taking blindly: those that a fair share of the rows still need."""
    probability, tree = paths.path_probabilities(forest), forest.tree_of_node
    steps = np.zeros(forest.n_trees, np.uint32)
    for splits in paths.split_levels(forest):
        steps += np.bincount(tree[splits], probability[splits], forest.n_trees) > 0.1
    return steps


def lockstep_tables(
    forest: Forest, options: Options, int16: bool = False
) -> tuple[ForestTables, LockstepTables]:
    columns, place = _columns(forest), places(forest)
    splits = np.flatnonzero(~forest.is_leaf)
    slot_bits = len(columns).bit_length() + 1
    nan_right = 1 << (slot_bits - 1)
    ahead = (place[forest.left[splits]] - place[splits]).astype(np.uint32)
    if len(columns) > MAX_COLUMNS or ahead.max(initial=0) >> (32 - slot_bits):
        raise TooLarge(
            f"with {len(columns)} features in use, these trees are too large for the lockstep, "
            "blocked and sliced layouts; use 'native'"
        )
    values, row = distinct_values(forest)
    interleave = min(options.interleave, forest.n_trees)
    scratch_words = interleave + 2 + nan_right + len(columns)
    shared = forest_tables(forest, values, options.tree_order, scratch_words)

    slot = 1 + np.searchsorted(columns, forest.feature[splits])
    slot += nan_right * ~forest.missing_left[splits]
    nodes = np.zeros(forest.n_nodes, NODE)
    nodes["threshold"][place[splits]] = threshold_keys(forest.threshold[splits], int16)
    nodes["link"][place[splits]] = ahead << slot_bits | slot
    nodes["threshold"][place[forest.is_leaf]] = row * shared.stride
    return shared, LockstepTables(
        n_columns=len(columns),
        slot_bits=slot_bits,
        interleave=interleave,
        columns=columns.astype(np.uint32),
        roots=forest.roots.astype(np.uint32),
        steps=_sure_steps(forest),
        nodes=nodes,
    )
