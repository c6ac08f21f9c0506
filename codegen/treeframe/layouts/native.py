"""Tables for the paper's three native layouts; see kernels/tf_naive.h and tf_native.h."""

import heapq
from typing import NamedTuple

import numpy as np

from treeframe import ctext, paths
from treeframe.forest import Forest
from treeframe.layouts.lockstep import whole_thresholds

LEFT_IS_LEAF, RIGHT_IS_LEAF, MISSING_LEFT = 1, 2, 4


class NaiveTables(NamedTuple):
    roots: np.ndarray
    nodes: np.ndarray


class NativeTables(NamedTuple):
    first_splits: np.ndarray
    first_leaves: np.ndarray
    nodes: np.ndarray


def _thresholds(forest: Forest, int16: bool) -> np.ndarray:
    if not int16:
        return forest.threshold
    whole = whole_thresholds(forest.threshold)
    return whole.astype(np.int16) if whole.min() >= -(2**15) else whole


def naive_tables(forest: Forest, rows: np.ndarray, int16: bool) -> NaiveTables:
    thresholds, is_split = _thresholds(forest, int16), ~forest.is_leaf
    fields = {
        "threshold": thresholds,
        "feature": (forest.feature * is_split).astype(np.uint32),
        "left": (forest.left * is_split).astype(np.uint32),
        "right": (forest.right * is_split).astype(np.uint32),
        "leaf": (rows[forest.leaf_of_node] * ~is_split).astype(np.uint32),
        "is_leaf": forest.is_leaf.astype(np.uint8),
        "missing_left": forest.missing_left.astype(np.uint8),
    }
    return NaiveTables(forest.roots.astype(np.uint32), _records("tf_naive_node", fields))


def _records(c_type: str, fields: dict[str, np.ndarray]) -> np.ndarray:
    dtype = ctext.record(c_type, [(name, column.dtype) for name, column in fields.items()])
    records = np.zeros(len(fields["threshold"]), dtype)
    for name, column in fields.items():
        records[name] = column
    return records


def breadth_first(forest: Forest) -> np.ndarray:
    """The splits, and any root that is a leaf: it needs a node to stand in."""
    nodes = np.concatenate([forest.roots, *paths.split_levels(forest)[1:]])
    return nodes[np.argsort(forest.tree_of_node[nodes], kind="stable")]


def in_runs(forest: Forest, tau: int) -> np.ndarray:
    """Runs of up to tau splits, each down the likeliest path from the likeliest split left."""
    probability = paths.path_probabilities(forest).tolist()
    left, right, order = forest.left.tolist(), forest.right.tolist(), []
    for root in forest.roots.tolist():
        waiting = [(-1.0, root)]
        while waiting:
            node = heapq.heappop(waiting)[1]
            for length in range(1, tau + 1):
                order.append(node)
                if left[node] < 0:
                    break
                likely, other = left[node], right[node]
                if probability[other] > probability[likely]:
                    likely, other = other, likely
                for child in (other, likely) if length == tau else (other,):
                    if left[child] >= 0:
                        heapq.heappush(waiting, (-probability[child], child))
                if left[likely] < 0:
                    break
                node = likely
    return np.array(order)


def native_tables(forest: Forest, rows: np.ndarray, order: np.ndarray, int16: bool) -> NativeTables:
    """`rows` has each leaf's row of values; `order` the nodes to store, by tree, roots first."""
    tree, is_leaf = forest.tree_of_node, forest.is_leaf
    first_splits = np.searchsorted(tree[order], np.arange(forest.n_trees))
    number = np.zeros(forest.n_nodes, np.int64)
    number[order] = np.arange(len(order)) - first_splits[tree[order]]
    first_leaves = rows[forest.first_leaves]
    number[is_leaf] = rows - first_leaves[tree[is_leaf]]

    left, right = (np.where(is_leaf[order], order, c[order]) for c in (forest.left, forest.right))
    flags = (
        LEFT_IS_LEAF * is_leaf[left]
        + RIGHT_IS_LEAF * is_leaf[right]
        + MISSING_LEFT * forest.missing_left[order]
    )
    child_type, feature = np.min_scalar_type(number.max()), forest.feature[order] * ~is_leaf[order]
    fields = {
        "threshold": _thresholds(forest, int16)[order],
        "left": number[left].astype(child_type),
        "right": number[right].astype(child_type),
        "feature": feature.astype(np.min_scalar_type(feature.max())),
        "flags": flags.astype(np.uint8),
    }
    nodes = _records("tf_native_node", fields)
    return NativeTables(first_splits.astype(np.uint32), first_leaves.astype(np.uint32), nodes)


def type_definitions(nodes: np.ndarray) -> str:
    names = {"threshold": "tf_threshold", "left": "tf_child", "feature": "tf_feature_index"}
    return "".join(
        f"typedef {ctext.type_name(nodes.dtype[field])} {name};\n" for field, name in names.items()
    )
