"""Tables for the blocked and sliced layouts; kernels/tf_descent.h and tf_sliced.h explain them."""

import math
from typing import NamedTuple

import numpy as np

from treeframe import ctext, paths
from treeframe.forest import Forest
from treeframe.layouts.leaves import ForestTables, padded
from treeframe.layouts.lockstep import LockstepTables, places
from treeframe.layouts.ranks import SIGN, starts
from treeframe.layouts.sets import FIXED_SETS, Tests, is_direct, make_tests
from treeframe.layouts.tops import Tops, choose_tops, likely_splits
from treeframe.options import Options

QUAD = ctext.words("tf_quad", "feature", ("columns", np.uint32, 4))
TOP = ctext.words("tf_top", "places coarse n_eights n_twigs first walks steps first_fork")
FORK = ctext.record(
    "tf_fork", [("threshold", np.int32), ("column", np.uint32), ("next", np.uint32, 2)]
)
FORK_WORDS = FORK.itemsize // 8
PLACES = 1 << 16  # that the kernels can tell apart


class BlockTables(NamedTuple):
    """`tf_blocks`, field for field."""

    n_windows: int
    n_probes: int
    n_quads: int
    n_searches: int
    n_columns: int
    n_bitmaps: int
    most_eights: int
    direct: int
    whole: int
    block_trees: int
    pitch: int
    work_bytes: int
    windows: np.ndarray
    quads: np.ndarray
    searches: np.ndarray
    digits: np.ndarray
    thresholds: np.ndarray
    tops: np.ndarray
    places: np.ndarray
    coarse: np.ndarray
    missing: np.ndarray
    exits: np.ndarray
    forks: np.ndarray
    nan_right: np.ndarray
    values: np.ndarray


def _quads(kept: np.ndarray, n_features: int, pitch: int) -> np.ndarray:
    """Cover the features that are kept as columns with runs of four."""
    firsts: list[int] = []
    for feature in kept.tolist():
        if not firsts or feature >= firsts[-1] + 4:
            firsts.append(max(0, min(feature, n_features - 4)))
    quads = np.zeros(len(firsts), QUAD)
    quads["feature"] = firsts
    features = quads["feature"][:, None] + np.arange(4)
    column = np.where(np.isin(features, kept), np.searchsorted(kept, features), len(kept))
    quads["columns"] = column * pitch
    return quads


def _forks(
    forest: Forest,
    nodes: np.ndarray,
    words: np.ndarray,
    kept: np.ndarray,
    block_trees: int,
    pitch: int,
) -> tuple[np.ndarray, ...]:
    """The splits that rows walk; and per node, the word that says that a row stands there."""
    column = np.searchsorted(kept, forest.feature[nodes])
    standing = words.copy()
    standing[nodes] = SIGN + np.arange(len(nodes)) * FORK_WORDS
    forks = np.zeros(len(nodes), FORK)
    forks["threshold"] = (words[nodes] ^ np.uint32(SIGN)).view(np.int32)
    forks["column"] = (column - forest.tree_of_node[nodes] % block_trees) * pitch
    forks["next"] = np.column_stack([standing[forest.left[nodes]], standing[forest.right[nodes]]])
    return forks, standing


def _place_tables(
    forest: Forest, tops: Tops, tested: np.ndarray, tests: Tests, table: np.ndarray
) -> list[np.ndarray]:
    """`places`, `coarse` and `missing` of tf_slices, but counted in sets. Fills in `table`."""
    sets = np.zeros((3, forest.n_nodes), np.int32)
    sets[:, tested] = tests.sets
    sets[0] *= ~forest.missing_left
    n_padded = (tops.n_splits // 8 + 1) * 8
    sizes, n_tests = 2 * n_padded + 4 * tops.n_twigs, n_padded + 4 * tops.n_twigs
    table["places"], table["coarse"] = first, first_test = starts(sizes), starts(n_tests)
    table["n_eights"], table["n_twigs"] = n_padded // 8, tops.n_twigs

    places, others = np.zeros(sizes.sum(), np.int32), np.zeros((2, n_tests.sum()), np.int32)
    places[first], others[0, first_test] = FIXED_SETS - 1, FIXED_SETS - 2  # exit 0 takes all rows
    tree = forest.tree_of_node[tops.splits]
    at = first[tree] + tops.exit + tops.exit // 4 * 4
    places[at], places[at + 4] = sets[1, tops.splits], tops.low
    others[:, first_test[tree] + tops.exit] = sets[::-2, tops.splits]
    tree = forest.tree_of_node[tops.twigs[:, 0]]
    own = 4 * (np.arange(len(tree)) - starts(tops.n_twigs)[tree])[:, None] + np.arange(4)
    twigs = np.column_stack([sets[1, tops.twigs], tops.twig_exit])
    places[(first + 2 * n_padded)[tree, None] + own] = twigs
    others[:, (first_test + n_padded)[tree, None] + own[:, :3]] = sets[::-2, tops.twigs]
    return [places, *others]


def _slices(
    forest: Forest, words: np.ndarray, least_share: float, most_sets: int, layout: str, int16: bool
) -> tuple[Tops, np.ndarray, Tests, bool]:
    """The tops, their splits and tests, and whether those are direct. Too many sets shrink them."""
    probability = paths.path_probabilities(forest)
    while True:
        likely = likely_splits(forest, probability, least_share)
        direct = is_direct(forest.feature[likely], words[likely], layout)
        tops = choose_tops(forest, probability, likely, least_share, direct)
        tested = np.concatenate([tops.splits, tops.twigs.ravel()])
        tested = tested[forest.left[tested] >= 0]
        is_walked = ~forest.is_leaf
        is_walked[tested] = False
        barred = np.unique(forest.feature[~forest.is_leaf if int16 else is_walked])
        features = forest.feature[tested]
        tests = make_tests(features, words[tested], barred, forest.n_features, direct, layout)
        if tests.n_bitmaps <= most_sets:
            return tops, tested, tests, direct
        least_share = max(2 * least_share, 1e-3)


def block_tables(
    forest: Forest,
    shared: ForestTables,
    lockstep: LockstepTables,
    options: Options,
    vector_bytes: int,
    int16: bool,
) -> BlockTables:
    block_rows, unit = 8 * vector_bytes, min(vector_bytes // 8, 4)
    pitch = block_rows + 16  # the extra cache line spreads the columns over the cache's sets
    block_trees = math.ceil(forest.n_trees / math.ceil(forest.n_trees / options.block_trees))
    least_share = math.inf if options.layout == "blocked" else options.slice_rows / block_rows
    place = places(forest)
    # A lockstep node has a split's key, or the place of a leaf's values.
    words = lockstep.nodes["threshold"][place]
    tops, tested, tests, direct = _slices(
        forest, words, least_share, PLACES // unit, options.layout, int16
    )

    nodes = np.setdiff1d(np.flatnonzero(~forest.is_leaf), tested, assume_unique=True)
    nodes = nodes[np.argsort(place[nodes])]  # so that likely paths cross few cache lines
    kept = np.union1d(tests.searched, forest.feature[nodes])
    forks, standing = _forks(forest, nodes, words, kept, block_trees, pitch)
    quads = _quads(kept, forest.n_features, pitch)
    tests.searches["column"] = np.searchsorted(kept, tests.searched) * pitch

    table = np.zeros(forest.n_trees, TOP)
    sets = [(unit * t).astype(np.uint16) for t in _place_tables(forest, tops, tested, tests, table)]
    n_forks = np.bincount(forest.tree_of_node[nodes], minlength=forest.n_trees)
    n_exits = (tops.n_splits + 1) * np.where(tops.n_twigs, 4, 1)
    run_exits = np.add.reduceat(n_exits, np.arange(0, forest.n_trees, block_trees))
    whole = len(tested) > 0 and not len(nodes) and run_exits.max() * shared.stride <= PLACES
    table["first"] = starts(n_exits) * (shared.stride if whole else 1)
    table["n_eights"] *= whole | (n_exits > 1)
    table["walks"], table["steps"] = n_forks > 0, tops.steps
    table["first_fork"] = SIGN + starts(n_forks) * FORK_WORDS

    n_probes = len(tests.windows) + int(tests.windows["n_picked"].sum())
    most_eights = int(tops.n_splits.max()) // 8 + 1
    work_bytes = (  # as tf_start_work shares them out
        4 * (len(kept) + 1 + 3 * block_trees) * pitch
        + 8 * (shared.stride + shared.n_values + 8) * block_rows
        + (tests.n_bitmaps + 9 * most_eights + 7) * vector_bytes
        + (len(tests.windows) + n_probes) * vector_bytes**2 // 4
        + 64
    )
    return BlockTables(
        n_windows=len(tests.windows),
        n_probes=n_probes,
        n_quads=len(quads),
        n_searches=len(tests.searches),
        n_columns=len(kept) + 1,
        n_bitmaps=tests.n_bitmaps,
        most_eights=most_eights,
        direct=int(direct),
        whole=int(whole),
        block_trees=block_trees,
        pitch=pitch,
        work_bytes=work_bytes,
        windows=tests.windows,
        quads=quads,
        searches=tests.searches,
        digits=tests.digits,
        thresholds=tests.thresholds,
        tops=table,
        places=sets[0],
        coarse=sets[1],
        missing=sets[2],
        exits=standing[tops.ends[: 0 if whole else None]],
        forks=forks,
        nan_right=(~forest.missing_left[nodes]).astype(np.uint8),
        values=padded(forest.values[forest.leaf_of_node[tops.ends]]) if whole else shared.values,
    )
