"""A forest: trees, and how their leaves become an answer. Every layout starts from this form."""

import hashlib
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from treeframe import files, importers, storage
from treeframe.trees import FLOATS, Trees, optional, require

# Both as in kernels/tf_link.h.
LINKS = ("identity", "logistic", "softmax", "exp", "signed-square", "step")
LABEL_RULES = ("greatest output", "greatest sum", "sum not negative")
LIBRARIES = ("scikit-learn", "xgboost", "lightgbm")
_PER_NODE = ("feature", "threshold", "missing_left", "visits")
MAX_VALUES = 65_536  # scoring a row keeps them on the stack


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Forest(Trees):
    """The output is `link(link_scale * (base + the sum of the leaves that a row reaches))`.

    Leaves are added in the order of the trees and in the type of `values`. With `mean`, as in a
    random forest, the sum is first divided by the number of its trees. Two classes may share one
    sum: the link then gives the probability of the second.
    """

    values: np.ndarray  # a row per leaf, in node order; a column per sum that it adds to
    base: np.ndarray = optional(np.float64)  # per sum; empty for zeros
    sum_of_tree: np.ndarray = optional(np.int32)  # if each tree adds to only one
    mean: bool = True
    link: str = "identity"
    link_scale: float = 1.0
    classes: tuple[np.ndarray, ...] = ()  # a classifier's labels, per output
    label_rule: str = LABEL_RULES[0]
    feature_names: tuple[str, ...] = ()
    categories: Mapping[int, np.ndarray] = field(default_factory=dict)  # what codes stand for
    library: str = "scikit-learn"  # whose rules make numbers of tables and sparse matrices
    leaf_ids: np.ndarray = optional(np.int32)  # for `apply`; else node numbers
    lone_tree: bool = False  # `apply` then has no axis of trees, as in scikit-learn

    ARRAY_TYPES: ClassVar[Mapping[str, tuple[type, ...]]] = {
        **Trees.ARRAY_TYPES,
        "values": FLOATS,
        "base": (np.float64,),
        "sum_of_tree": (np.int32,),
        "leaf_ids": (np.int32,),
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        require(len(self.feature_names) in (0, self.n_features), "features and their names differ")
        require(
            all(0 <= at < self.n_features and c.ndim == 1 for at, c in self.categories.items()),
            "some categories have no feature",
        )
        require(self.n_trees == 1 or not self.lone_tree, "a lone tree has company")
        self._check_leaves()
        require(self.link in LINKS, f"the link {self.link!r:.40} is none of {', '.join(LINKS)}")
        require(0 < self.link_scale < math.inf, "the link's scale is not a positive number")
        require(self.label_rule in LABEL_RULES, f"the rule {self.label_rule!r:.40} is unknown")
        require(self.library in LIBRARIES, f"the library {self.library!r:.40} is unknown")
        if self.classes:
            require(all(c.ndim == 1 and len(c) for c in self.classes), "an output has no classes")
            require(sum(map(len, self.classes)) == self.n_values, "classes and values differ")

    def _check_leaves(self) -> None:
        n_leaves, width = np.count_nonzero(self.is_leaf), self.values.shape[1]
        require(self.n_leaves == n_leaves, f"{n_leaves} leaves have {self.n_leaves} values")
        require(len(self.leaf_ids) in (0, n_leaves), "leaves and their ids differ")
        require(width and self.n_sums <= MAX_VALUES, f"it must have 1 to {MAX_VALUES} outputs")
        most = 1e300 if self.values.dtype == np.float64 else 1e33  # so that no sum overflows
        for numbers in (self.values, self.base):
            require(
                -most <= numbers.min(initial=0) and numbers.max(initial=0) <= most,
                f"a leaf value is NaN, or larger than {most}",
            )
        if len(self.sum_of_tree) or width != self.n_sums:
            in_turn = np.arange(self.n_sums).repeat(self.n_trees // self.n_sums)
            require(
                width == 1
                and len(in_turn) == self.n_trees
                and np.array_equal(np.sort(self.sum_of_tree), in_turn),
                "its outputs do not have equally many trees",
            )

    def __repr__(self) -> str:
        return f"<Forest: {self.n_trees} trees, {self.n_nodes} nodes, {self.n_features} features>"

    @property
    def n_leaves(self) -> int:
        return len(self.values)

    @property
    def n_sums(self) -> int:
        return len(self.base) or self.values.shape[1]

    @property
    def n_values(self) -> int:
        """The columns of the output: one for each class, or for each of a regressor's targets."""
        return 2 if self.n_sums == 1 and [*map(len, self.classes)] == [2] else self.n_sums

    @property
    def divisor(self) -> int:
        return self.n_trees * self.values.shape[1] // self.n_sums if self.mean else 1

    @cached_property
    def digest(self) -> str:
        """A hash of everything in the forest."""
        digest = hashlib.sha256()
        for name, array in self.to_arrays().items():
            digest.update(f"{name} {array.dtype} {array.shape}".encode())
            digest.update(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data)
        return digest.hexdigest()

    def leaf_numbers(self, leaves: ArrayLike) -> np.ndarray:
        """The rows of `values` for the leaves that `apply` returned."""
        if not len(self.leaf_ids):
            return self.leaf_of_node[np.asarray(leaves) + self.roots]
        keys = (self.tree_of_node[self.is_leaf].astype(np.int64) << 32) + self.leaf_ids
        order = np.argsort(keys)
        return order[
            np.searchsorted(keys[order], (np.arange(self.n_trees) << 32) + np.asarray(leaves))
        ]

    def column(self, label: Any = None, output: int = 0) -> int:
        """The column of the output that holds a class's probability, or a regressor's target."""
        n_outputs = len(self.classes) or self.n_values
        if not 0 <= output < n_outputs:
            raise ValueError(f"output is {output}, but the forest has {n_outputs}, numbered from 0")
        if not self.classes:
            if label is not None:
                raise ValueError(f"a regressor has no labels, so none is {label!r}")
            return output
        labels = self.classes[output].tolist()
        if label not in labels:
            raise ValueError(f"label {label!r} is not one of the classes {labels}")
        return sum(map(len, self.classes[:output])) + labels.index(label)

    def with_leaf_values(
        self, values: ArrayLike, *, mean: bool = True, base: ArrayLike = (), link: str = "identity"
    ) -> "Forest":
        """A regressor with the same splits. `values` has a number or a row for each leaf."""
        table = np.asarray(values, np.float64)
        return replace(
            self,
            values=table[:, None] if table.ndim == 1 else table,
            base=np.array(base, np.float64, ndmin=1),
            sum_of_tree=np.empty(0, np.int32),
            mean=mean,
            link=link,
            link_scale=1.0,
            classes=(),
        )

    def with_trees(self, trees: np.ndarray) -> "Forest":
        """Only these distinct trees, in this order."""
        sizes = np.diff(self.roots, append=self.n_nodes)[trees]
        shift = np.repeat(np.cumsum(sizes) - sizes - self.roots[trees], sizes)
        return self.with_nodes(np.arange(len(shift)) - shift)

    def with_nodes(self, nodes: np.ndarray, values: np.ndarray | None = None) -> "Forest":
        """Only these nodes, in this order. A split whose children are left out becomes a leaf, for
        which there must be `values`, with a row for every old node."""
        new = np.full(self.n_nodes + 1, -1, np.int32)  # and -1 stays -1
        new[nodes] = np.arange(len(nodes))
        left, right = new[self.left[nodes]], new[self.right[nodes]]
        trees = np.flatnonzero(new[self.roots] >= 0)
        trees = trees[np.argsort(new[self.roots[trees]])]
        further = new[self.left[self.further_nodes]] >= 0
        leaves = self.leaf_of_node[nodes[left < 0]]
        same: dict[str, Any] = {name: getattr(self, name)[nodes] for name in _PER_NODE}
        return replace(
            self,
            **same,
            roots=new[self.roots[trees]],
            left=left,
            right=right,
            further_nodes=new[self.further_nodes[further]],
            further_thresholds=self.further_thresholds[further],
            values=self.values[leaves] if values is None else values[nodes[left < 0]],
            leaf_ids=self.leaf_ids[leaves] if len(self.leaf_ids) else self.leaf_ids,
            sum_of_tree=self.sum_of_tree[trees] if len(self.sum_of_tree) else self.sum_of_tree,
        )

    def joined(self, *others: "Forest") -> "Forest":
        """With the trees of the others, which read the same features, after its own."""
        parts = (self, *others)
        starts = np.cumsum([0, *(part.n_nodes for part in parts[:-1])], dtype=np.int32)
        arrays: dict[str, Any] = {}
        for name in self.ARRAY_TYPES.keys() - {"base"}:
            each = [getattr(part, name) for part in parts]
            if name in ("roots", "left", "right", "further_nodes"):
                each = [own + start * (own >= 0) for own, start in zip(each, starts, strict=True)]
            arrays[name] = np.concatenate(each)
        return replace(self, lone_tree=False, **arrays)

    def with_link(self, link: str) -> "Forest":
        """A regressor with the same sums. With "identity", it gives them as they are."""
        return replace(self, link=link, link_scale=1.0, classes=())

    def for_class(self, label: Any, output: int = 0) -> "Forest":
        """A regressor whose one output is the probability of `label`."""
        column = self.column(label, output)
        if self.n_sums == 1 and self.link == "logistic":
            sign = 1 if column else -1
            return replace(self, values=sign * self.values, base=sign * self.base, classes=())
        if self.link != "identity" or len(self.base) or not self.mean:
            raise ValueError("in this forest, no one sum of leaves gives a class's probability")
        return self.with_leaf_values(self.values[:, column])

    @classmethod
    def from_estimator(cls, estimator: Any) -> "Forest":
        """Convert a fitted model of scikit-learn, XGBoost or LightGBM."""
        return cls(**importers.model_fields(estimator))

    def to_arrays(self) -> dict[str, np.ndarray]:
        """The forest as arrays that need no pickle."""
        return storage.to_arrays(self)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Forest":
        """The inverse of `to_arrays`. Arrays that are not a sound forest raise ValueError."""
        try:
            return cls(**storage.from_arrays(arrays))
        except KeyError as error:
            raise ValueError(f"not a treeframe forest: the array {error} is missing") from None
        except TypeError as error:
            raise ValueError(f"not a treeframe forest: {error}") from None

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write an `.npz` file, whole or not at all."""
        with files.publish(Path(path), overwrite) as file:
            np.savez_compressed(file, **self.to_arrays())  # type: ignore[arg-type]

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Forest":
        """Read a file of `save`, or one that XGBoost or LightGBM has saved."""
        with Path(path).open("rb") as file:
            is_ours = file.read(2) == b"PK"
        if is_ours:
            return cls.from_arrays(files.read_arrays(Path(path)))
        return cls(**importers.file_fields(Path(path)))


def own_forest(model: Any) -> Forest | None:
    """The forest in a Forest, a compiled forest or a file; None for another library's object."""
    if isinstance(model, str | os.PathLike):
        return Forest.load(model)
    inner = getattr(model, "forest", model)
    return inner if isinstance(inner, Forest) else None


def as_forest(model: Any) -> Forest:
    return own_forest(model) or Forest.from_estimator(model)
