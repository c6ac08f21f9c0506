"""What makes arrays a forest. The C kernels trust whatever passes these checks."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from treeframe.forest import Forest

ARRAY_TYPES = {
    "roots": np.int32,
    "feature": np.int32,
    "threshold": np.float32,
    "missing_left": np.bool_,
    "left": np.int32,
    "right": np.int32,
    "visits": np.float32,
    "values": np.float64,
}
# Scoring a row keeps a few words per tree and per value on the stack.
MAX_TREES = 65_536
MAX_VALUES = 65_536
MAX_FEATURES = 2**24
MAX_LEAF_VALUE = 1e300  # so that no sum overflows


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(f"not a sound forest: {fault}")


def checked_array(name: str, source: ArrayLike) -> np.ndarray:
    """A read-only array of the field's type, which the caller can no longer change."""
    array, dtype = np.asarray(source), np.dtype(ARRAY_TYPES[name])
    _require(np.can_cast(array.dtype, dtype, "equiv"), f"{name} is {array.dtype}, not {dtype}")
    _require(array.ndim == (2 if name == "values" else 1), f"{name} has shape {array.shape}")
    array = array.astype(dtype, order="C", copy=array.flags.writeable)
    array.flags.writeable = False
    return array


def validate(forest: "Forest") -> None:
    n_features = forest.n_features
    _require(
        isinstance(n_features, int) and 1 <= n_features <= MAX_FEATURES,
        f"it has {n_features!r} features, not 1 to {MAX_FEATURES}",
    )
    _require(len(forest.feature_names) in (0, n_features), "features and their names differ")
    _require(1 <= forest.n_trees <= MAX_TREES, f"{forest.n_trees} trees, not 1 to {MAX_TREES}")
    _require(forest.n_trees == 1 or not forest.lone_tree, "a lone tree has company")
    for name in ARRAY_TYPES.keys() - {"roots", "values"}:
        _require(len(getattr(forest, name)) == forest.n_nodes, f"{name} and left differ in length")
    _validate_trees(forest)
    _validate_leaves(forest)


def _validate_trees(forest: "Forest") -> None:
    sizes: np.ndarray = np.diff(forest.roots.astype(np.int64), append=forest.n_nodes)
    _require(forest.roots[0] == 0 and (sizes > 0).all(), "the roots are out of order")
    splits = np.flatnonzero(~forest.is_leaf)
    ends = np.repeat(forest.roots + sizes, sizes.astype(np.intp))[splits]
    has_place = np.zeros(forest.n_nodes, bool)
    has_place[forest.roots] = True
    for children in (forest.left[splits], forest.right[splits]):
        _require(((children > splits) & (children < ends)).all(), "a child is out of range")
        has_place[children] = True
    _require(
        has_place.all() and 2 * len(splits) + forest.n_trees == forest.n_nodes,
        "a node has no parent, or two",
    )
    feature = forest.feature[splits]
    _require(((feature >= 0) & (feature < forest.n_features)).all(), "a feature is out of range")
    _require(not np.isnan(forest.threshold).any(), "a threshold is NaN")
    _require((np.isfinite(forest.visits) & (forest.visits >= 0)).all(), "a count is not a count")


def _validate_leaves(forest: "Forest") -> None:
    n_leaves = np.count_nonzero(forest.is_leaf)
    _require(forest.n_leaves == n_leaves, f"{n_leaves} leaves have {forest.n_leaves} values")
    _require(1 <= forest.n_values <= MAX_VALUES, f"a leaf must hold 1 to {MAX_VALUES} values")
    _require(
        forest.values.min() >= -MAX_LEAF_VALUE and forest.values.max() <= MAX_LEAF_VALUE,
        f"a leaf value is NaN, or larger than {MAX_LEAF_VALUE}",
    )
    if forest.classes:
        _require(all(c.ndim == 1 and len(c) for c in forest.classes), "an output has no classes")
        _require(sum(map(len, forest.classes)) == forest.n_values, "classes and values differ")
