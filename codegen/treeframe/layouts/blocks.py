"""Tables for the blocked and sliced layouts; kernels/tf_descent.h and tf_sliced.h explain them."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from treeframe import ctext, paths
from treeframe.forest import Forest
from treeframe.layouts.leaves import ForestTables, padded
from treeframe.layouts.levels import LEVEL, RUN, RUNGS, level_tables
from treeframe.layouts.lockstep import LockstepTables, places
from treeframe.layouts.probes import WINDOW
from treeframe.layouts.ranks import SEARCH, SIGN, starts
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
SMALL_EXITS, MOST_SMALL_WORDS = (32, 64, 128), 256  # of a tree whose leaves are found by permutes


class BlockTables(NamedTuple):
    """`tf_blocks`, field for field."""

    n_windows: int = 0
    n_probes: int = 0
    n_quads: int = 0
    n_searches: int = 0
    n_columns: int = 0
    n_bitmaps: int = 0
    most_eights: int = 1
    direct: int = 0
    whole: int = 0
    levelled: int = 0
    small_exits: int = 0
    block_trees: int = 0
    pitch: int = 0
    work_bytes: int = 0
    windows: np.ndarray = np.empty(0, WINDOW)
    quads: np.ndarray = np.empty(0, QUAD)
    searches: np.ndarray = np.empty(0, SEARCH)
    digits: np.ndarray = np.empty(0, np.int8)
    thresholds: np.ndarray = np.empty(0, np.uint32)
    tops: np.ndarray = np.empty(0, TOP)
    places: np.ndarray = np.empty(0, np.uint16)
    coarse: np.ndarray = np.empty(0, np.uint16)
    missing: np.ndarray = np.empty(0, np.uint16)
    exits: np.ndarray = np.empty(0, np.uint32)
    forks: np.ndarray = np.empty(0, FORK)
    nan_right: np.ndarray = np.empty(0, np.uint8)
    rungs: np.ndarray = np.empty(0, RUNGS)
    levels: np.ndarray = np.empty(0, LEVEL)
    level_tables: np.ndarray = np.empty(0, np.uint16)
    runs: np.ndarray = np.empty(0, RUN)
    values: np.ndarray = np.empty(0)
    small_values: np.ndarray = np.empty(0, np.uint32)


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


def _small_exits(forest: Forest, layout: str) -> int:
    """How many exits each tree's table has, if its values can be looked up in registers; or 0."""
    most = np.diff(forest.first_leaves, append=forest.n_leaves).max()
    n_exits = next((n for n in SMALL_EXITS if n >= most), 0)
    fits = n_exits * forest.values[0].nbytes // 4 <= MOST_SMALL_WORDS
    return n_exits if fits and layout == "sliced-avx512" else 0


def _small_values(forest: Forest, tops: Tops, n_exits: int) -> np.ndarray:
    """[value, tree, word, exit]"""
    values = np.zeros((forest.n_trees, n_exits, forest.values.shape[1]), forest.values.dtype)
    leaves = forest.leaf_of_node[tops.ends]
    values[np.arange(n_exits) < tops.n_ends[:, None]] = forest.values[leaves]
    return values[..., None].view(np.uint32).transpose(2, 0, 3, 1).copy()


def _slices(
    forest: Forest, words: np.ndarray, least_share: float, most_sets: int, layout: str, int16: bool
) -> tuple[Tops, np.ndarray, Tests, bool]:
    """The tops, their splits and tests, and whether those are direct. Too many sets shrink them."""
    probability, small_exits = paths.path_probabilities(forest), _small_exits(forest, layout)
    while True:
        likely = likely_splits(forest, probability, least_share)
        direct = is_direct(forest.feature[likely], words[likely], layout)
        choose = partial(choose_tops, forest, probability, likely, least_share, direct)
        tops = choose(np.zeros(forest.n_trees, bool))
        if small_exits and tops.n_ends.max() > small_exits:
            tops = choose(tops.n_ends > small_exits)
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


def _with_columns(
    tables: BlockTables, kept: np.ndarray, searched: np.ndarray, n_features: int
) -> BlockTables:
    """`kept` are the features that become columns of keys, and `searched` those of the searches."""
    tables.searches["column"] = np.searchsorted(kept, searched) * tables.pitch
    quads = _quads(kept, n_features, tables.pitch)
    return tables._replace(
        quads=quads, n_quads=len(quads), n_searches=len(searched), n_columns=len(kept) + 1
    )


def _levelled(bare: BlockTables, forest: Forest, words: np.ndarray) -> BlockTables | None:
    if not (found := level_tables(forest, words, bare.values)):
        return None
    fields, searched = found
    tables = bare._replace(levelled=1, **fields)
    return _with_columns(tables, np.unique(searched), searched, forest.n_features)


def _sliced(
    bare: BlockTables,
    forest: Forest,
    place: np.ndarray,
    words: np.ndarray,
    options: Options,
    vector_bytes: int,
    int16: bool,
) -> BlockTables:
    unit, stride, block_trees = vector_bytes // 8, bare.values.shape[1], bare.block_trees
    least_share = math.inf if options.layout == "blocked" else options.slice_rows / 8 / vector_bytes
    tops, tested, tests, direct = _slices(
        forest, words, least_share, PLACES // unit, options.layout, int16
    )
    nodes = np.setdiff1d(np.flatnonzero(~forest.is_leaf), tested, assume_unique=True)
    nodes = nodes[np.argsort(place[nodes])]  # so that likely paths cross few cache lines
    kept = np.union1d(tests.searched, forest.feature[nodes])
    forks, standing = _forks(forest, nodes, words, kept, block_trees, bare.pitch)

    table = np.zeros(forest.n_trees, TOP)
    sets = [(unit * t).astype(np.uint16) for t in _place_tables(forest, tops, tested, tests, table)]
    n_forks = np.bincount(forest.tree_of_node[nodes], minlength=forest.n_trees)
    run_exits = np.add.reduceat(tops.n_ends, np.arange(0, forest.n_trees, block_trees))
    whole = len(tested) > 0 and not len(nodes) and run_exits.max() * stride <= PLACES
    small_exits = _small_exits(forest, options.layout) if whole else 0
    table["first"] = starts(tops.n_ends) * (stride if whole else 1)
    table["n_eights"] *= whole | (tops.n_ends > 1)
    table["walks"], table["steps"] = n_forks > 0, tops.steps
    table["first_fork"] = SIGN + starts(n_forks) * FORK_WORDS
    tables = bare._replace(
        n_windows=len(tests.windows),
        n_probes=len(tests.windows) + int(tests.windows["n_picked"].sum()),
        n_bitmaps=tests.n_bitmaps,
        most_eights=int(tops.n_splits.max()) // 8 + 1,
        direct=int(direct),
        whole=int(whole),
        small_exits=small_exits,
        windows=tests.windows,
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
        values=padded(forest.values[forest.leaf_of_node[tops.ends]]) if whole else bare.values,
        small_values=_small_values(forest, tops, small_exits) if small_exits else bare.small_values,
    )
    return _with_columns(tables, kept, tests.searched, forest.n_features)


def block_tables(
    forest: Forest,
    shared: ForestTables,
    lockstep: LockstepTables,
    options: Options,
    vector_bytes: int,
    int16: bool,
) -> BlockTables:
    block_rows, place = 8 * vector_bytes, places(forest)
    bare = BlockTables(
        block_trees=math.ceil(forest.n_trees / math.ceil(forest.n_trees / options.block_trees)),
        pitch=block_rows + 16,  # the extra cache line spreads the columns over the cache's sets
        values=shared.values,
    )
    # A lockstep node has a split's key, or the place of a leaf's values.
    words = lockstep.nodes["threshold"][place]
    by_level = options.level_tables and options.layout == "sliced-avx512"
    tables = _levelled(bare, forest, words) if by_level else None
    tables = tables or _sliced(bare, forest, place, words, options, vector_bytes, int16)
    return tables._replace(
        work_bytes=(  # as tf_start_work shares them out
            4 * (tables.n_columns + 3 * tables.block_trees) * tables.pitch
            + 8 * (shared.stride + shared.n_values + 8) * block_rows
            + (tables.n_bitmaps + 9 * tables.most_eights + 7) * vector_bytes
            + (tables.n_windows + tables.n_probes) * vector_bytes**2 // 4
            + 64
        )
    )
