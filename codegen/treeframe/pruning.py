"""Small trees that say how far short of its best leaf each tree of a forest falls, at the least."""

from typing import NamedTuple

import numpy as np

from treeframe import paths
from treeframe.forest import Forest


class Shortfalls(NamedTuple):
    forest: Forest  # the pruned trees, whose leaves hold the least shortfall below them
    of_leaf: np.ndarray  # what they say about each leaf of the whole trees


def shortfalls(forest: Forest, values: np.ndarray, enough: float, price: float) -> Shortfalls:
    """`values` has a number for each leaf. A split stays if it adds more than the share `price` to
    its tree's expected shortfall, counted up to `enough`."""
    tree, levels = forest.tree_of_node, paths.split_levels(forest)
    probability, least = paths.path_probabilities(forest), np.zeros(forest.n_nodes)
    best = np.maximum.reduceat(values, forest.first_leaves)
    least[forest.is_leaf] = best[tree[forest.is_leaf]] - values
    worth = probability * np.minimum(least, enough)
    cost = price * np.add.reduceat(worth, forest.roots)[tree]
    stays = np.zeros(forest.n_nodes, bool)
    for splits in reversed(levels):
        left, right = forest.left[splits], forest.right[splits]
        least[splits] = np.minimum(least[left], least[right])
        as_leaf = probability[splits] * np.minimum(least[splits], enough)
        as_split = worth[left] + worth[right] - cost[splits]
        stays[splits], worth[splits] = as_split > as_leaf, np.maximum(as_split, as_leaf)
    for splits in levels:
        gone = splits[~stays[splits]]
        for children in (forest.left[gone], forest.right[gone]):
            stays[children], least[children] = False, least[gone]
    nodes = np.sort(np.concatenate([*paths.levels(forest, within=stays)]))
    pruned = forest.with_leaf_values(values, mean=False).with_nodes(nodes, least[:, None])
    return Shortfalls(pruned, least[forest.is_leaf])
