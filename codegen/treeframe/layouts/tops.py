"""Choose the part of each tree that the sliced layouts decide for all rows at once."""

from dataclasses import dataclass

import numpy as np

from treeframe import paths
from treeframe.forest import Forest

MAX_SPLITS = 4095  # of one top: the kernel numbers its exits with 12 bits
SPLIT_ACCESSES, TWIG_ACCESSES = 2.7, 2.5  # to memory, besides those of their tests
HANDOVER_STEPS = 0.75  # passing a row from a top to a walk costs about this many steps


@dataclass(frozen=True)
class Tops:
    """Each tree's sliced splits, and the exits below them, numbered from left to right."""

    splits: np.ndarray  # nodes
    exit: np.ndarray  # per split, its first exit to the right
    low: np.ndarray  # per split, its first exit
    twigs: np.ndarray  # nodes, [twig, 3]: an exit and its two children, of which one may be a leaf
    twig_exit: np.ndarray
    ends: np.ndarray  # nodes: one for each exit, or four in a tree with twigs
    n_splits: np.ndarray  # per tree
    n_twigs: np.ndarray
    steps: np.ndarray  # per tree, those that most rows take after their end

    @property
    def n_ends(self) -> np.ndarray:
        return (self.n_splits + 1) * np.where(self.n_twigs, 4, 1)


def likely_splits(forest: Forest, probability: np.ndarray, least_share: float) -> np.ndarray:
    """The splits that at least this share of rows reach, and all of a tree with few others."""
    tree, is_split = forest.tree_of_node, ~forest.is_leaf

    def per_tree(weights: np.ndarray) -> np.ndarray:
        return np.add.reduceat(weights, forest.roots, dtype=np.float64)

    likely = is_split & (probability >= least_share)
    rest = is_split & ~likely
    if least_share <= 1:
        walk_steps = per_tree(rest * probability) + HANDOVER_STEPS
        likely |= rest & (per_tree(rest) * least_share <= walk_steps)[tree]
    ends = [*forest.roots[1:], forest.n_nodes]
    for crowded in np.flatnonzero(per_tree(likely) > MAX_SPLITS):
        nodes = forest.roots[crowded] + np.flatnonzero(
            likely[forest.roots[crowded] : ends[crowded]]
        )
        # A parent is at least as likely as its child and has a lower number, so it stays ahead.
        likely[nodes[np.argsort(-probability[nodes], kind="stable")[MAX_SPLITS:]]] = False
    return likely


def _steps_below(forest: Forest, probability: np.ndarray, exits: np.ndarray) -> np.ndarray:
    tree, steps = forest.tree_of_node, np.zeros(forest.n_trees, np.uint32)
    nodes = exits
    while True:
        nodes = nodes[forest.left[nodes] >= 0]
        most_go_on = np.bincount(tree[nodes], probability[nodes], forest.n_trees) > 0.65
        if not most_go_on.any():
            return steps
        steps += most_go_on
        nodes = np.concatenate([forest.left[nodes], forest.right[nodes]])


def _twigs(
    forest: Forest, likely: np.ndarray, walk_cost: np.ndarray, test_cost: int, barred: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The cheapest way to slice at least the likely splits: which are twigs, and which the top."""
    cost, walk, walk_children = np.zeros((3, forest.n_nodes))
    is_twig = np.zeros(forest.n_nodes, bool)
    levels = paths.split_levels(forest)
    for splits in reversed(levels):
        left, right, own = forest.left[splits], forest.right[splits], likely[splits]
        walk_children[splits] = walk[left] + walk[right]
        walk[splits] = np.where(own, np.inf, walk_cost[splits] + walk_children[splits])
        as_twig = TWIG_ACCESSES + 3 * test_cost + walk_children[left] + walk_children[right]
        as_twig[barred[splits]] = np.inf
        other = np.where(own, SPLIT_ACCESSES + test_cost + cost[left] + cost[right], walk[splits])
        is_twig[splits], cost[splits] = as_twig < other, np.minimum(as_twig, other)
    return is_twig, likely & ~is_twig


def _children(forest: Forest, nodes: np.ndarray, opened: np.ndarray) -> np.ndarray:
    """[node, 2]; one that is not opened stands for both."""
    both = np.stack([forest.left[nodes], forest.right[nodes]], axis=-1)
    return np.where(opened[..., None], both, nodes[..., None])


def choose_tops(
    forest: Forest,
    probability: np.ndarray,
    likely: np.ndarray,
    least_share: float,
    direct: bool,
    twigless: np.ndarray,
) -> Tops:
    """`twigless` says for each tree that it shall have none."""
    tree, test_cost = forest.tree_of_node, 1 if direct else 3
    walk_cost = probability * (SPLIT_ACCESSES + test_cost) / max(least_share, 1e-9)
    is_twig, chosen = _twigs(forest, likely, walk_cost, test_cost, twigless[tree])
    levels = list(paths.levels(forest, within=chosen))
    split_levels = [nodes[chosen[nodes]] for nodes in levels]

    width, low = np.ones(forest.n_nodes, np.int32), np.zeros(forest.n_nodes, np.int32)
    for splits in reversed(split_levels):
        width[splits] = width[forest.left[splits]] + width[forest.right[splits]]
    for splits in split_levels:
        low[forest.left[splits]] = low[splits]
        low[forest.right[splits]] = low[splits] + width[forest.left[splits]]

    nodes = np.concatenate(levels)
    splits, exits = nodes[chosen[nodes]], nodes[~chosen[nodes]]
    exits = exits[np.lexsort((low[exits], tree[exits]))]
    twig = is_twig[exits]
    n_twigs = np.bincount(tree[exits[twig]], minlength=forest.n_trees)
    children = _children(forest, exits, twig)
    ends = _children(forest, children, twig[:, None] & (forest.left[children] >= 0)).reshape(-1, 4)
    ends = ends[(n_twigs[tree[exits]] > 0)[:, None] | (np.arange(4) == 0)]
    return Tops(
        splits=splits,
        exit=low[forest.right[splits]],
        low=low[splits],
        twigs=np.column_stack([exits, children])[twig],
        twig_exit=low[exits[twig]],
        ends=ends,
        n_splits=width[forest.roots] - 1,
        n_twigs=n_twigs,
        steps=_steps_below(forest, probability, np.unique(ends)),
    )
