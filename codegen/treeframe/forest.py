"""A forest as flat, immutable arrays: the one form that every layout starts from."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from treeframe import files
from treeframe.estimators import estimator_fields
from treeframe.validation import ARRAY_TYPES, checked_array, validate

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False, repr=False)
class Forest:
    """Trees whose leaves hold vectors. The forest's output is the mean of these over the trees.

    Nodes are numbered through all trees, in scikit-learn's order: children follow their parent.
    A row goes left if its feature, as a float32, is at most the threshold.
    """

    n_features: int
    roots: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    missing_left: np.ndarray  # whether NaN goes left
    left: np.ndarray  # -1 in a leaf
    right: np.ndarray
    visits: np.ndarray  # training rows per node; they steer the layout, never the result
    values: np.ndarray  # a row per leaf, in node order; a column per class and output
    classes: tuple[np.ndarray, ...] = ()  # a classifier's labels, per output
    feature_names: tuple[str, ...] = ()
    lone_tree: bool = False  # `apply` then has no axis of trees, as in scikit-learn

    def __post_init__(self) -> None:
        for name in ARRAY_TYPES:
            object.__setattr__(self, name, checked_array(name, getattr(self, name)))
        validate(self)

    def __repr__(self) -> str:
        return f"<Forest: {self.n_trees} trees, {self.n_nodes} nodes, {self.n_features} features>"

    @property
    def n_trees(self) -> int:
        return len(self.roots)

    @property
    def n_nodes(self) -> int:
        return len(self.left)

    @property
    def n_leaves(self) -> int:
        return len(self.values)

    @property
    def n_values(self) -> int:
        return self.values.shape[1]

    @property
    def is_leaf(self) -> np.ndarray:
        return self.left < 0

    @property
    def tree_of_node(self) -> np.ndarray:
        sizes = np.diff(self.roots, append=self.n_nodes)
        return np.repeat(np.arange(self.n_trees, dtype=np.int32), sizes)

    @cached_property
    def leaf_of_node(self) -> np.ndarray:
        """For each node that is a leaf, its row in `values`."""
        return np.cumsum(self.is_leaf, dtype=np.int32) - 1

    @property
    def first_leaves(self) -> np.ndarray:
        """For each tree, the row in `values` of its first leaf."""
        return self.leaf_of_node[self.roots] + (self.left[self.roots] >= 0)

    @cached_property
    def digest(self) -> str:
        """A hash of everything in the forest."""
        digest = hashlib.sha256()
        for name, array in self.to_arrays().items():
            digest.update(f"{name} {array.dtype} {array.shape}".encode())
            digest.update(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data)
        return digest.hexdigest()

    def leaf_numbers(self, nodes: ArrayLike) -> np.ndarray:
        """The rows of `values` for the nodes that `apply` returned."""
        return self.leaf_of_node[np.asarray(nodes) + self.roots]

    def column(self, label: Any = None, output: int = 0) -> int:
        """The column of `values` that holds a class's probability, or a regressor's output."""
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

    def with_leaf_values(self, values: ArrayLike) -> "Forest":
        """A regressor with the same splits. `values` has a number or a row for each leaf."""
        table = np.asarray(values, np.float64)
        return replace(self, values=table[:, None] if table.ndim == 1 else table, classes=())

    def for_class(self, label: Any, output: int = 0) -> "Forest":
        """A regressor whose one output is the probability of `label`."""
        return self.with_leaf_values(self.values[:, self.column(label, output)])

    @classmethod
    def from_estimator(cls, estimator: Any) -> "Forest":
        """Convert a fitted DecisionTree, RandomForest or ExtraTrees of scikit-learn."""
        return cls(**estimator_fields(estimator))

    def to_arrays(self) -> dict[str, np.ndarray]:
        """The forest as arrays that need no pickle."""
        return {
            "format_version": np.array(FORMAT_VERSION, np.int64),
            "n_features": np.array(self.n_features, np.int64),
            "lone_tree": np.array(self.lone_tree),
            "feature_names": np.array(self.feature_names, str),
            "object_labels": np.array([labels.dtype == object for labels in self.classes], bool),
            **{f"classes_{i}": _plain(labels) for i, labels in enumerate(self.classes)},
            **{name: getattr(self, name) for name in ARRAY_TYPES},
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Forest":
        """The inverse of `to_arrays`. Arrays that are not a sound forest raise ValueError."""
        try:
            version = arrays["format_version"].item()
            if version != FORMAT_VERSION:
                raise ValueError(f"the forest has format {version}; this reads {FORMAT_VERSION}")
            return cls(
                n_features=arrays["n_features"].item(),
                lone_tree=bool(arrays["lone_tree"].item()),
                feature_names=tuple(map(str, arrays["feature_names"])),
                classes=tuple(
                    arrays[f"classes_{i}"].astype(object) if boxed else arrays[f"classes_{i}"]
                    for i, boxed in enumerate(arrays["object_labels"])
                ),
                **{name: arrays[name] for name in ARRAY_TYPES},
            )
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
        return cls.from_arrays(files.read_arrays(Path(path)))


def _plain(labels: np.ndarray) -> np.ndarray:
    return np.array(labels.tolist()) if labels.dtype == object else labels


def as_forest(model: Any) -> Forest:
    """The forest in a Forest, a compiled forest or a scikit-learn estimator."""
    inner = getattr(model, "forest", model)
    return inner if isinstance(inner, Forest) else Forest.from_estimator(model)
