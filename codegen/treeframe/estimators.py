"""Read scikit-learn's trees. No other module knows its classes."""

from typing import Any

import numpy as np


def _trees(estimator: Any) -> list[Any]:
    from sklearn import ensemble, tree

    lone = (tree.DecisionTreeClassifier, tree.DecisionTreeRegressor)
    forests = (
        ensemble.RandomForestClassifier,
        ensemble.RandomForestRegressor,
        ensemble.ExtraTreesClassifier,
        ensemble.ExtraTreesRegressor,
    )
    name = type(estimator).__name__
    kind = next((kind for kind in lone + forests if isinstance(estimator, kind)), None)
    if kind is None:
        raise UnsupportedEstimator(
            f"cannot compile a {name}: treeframe takes scikit-learn's DecisionTree, RandomForest "
            "and ExtraTrees classifiers and regressors"
        )
    for method in ("predict", "predict_proba"):
        if getattr(type(estimator), method, None) is not getattr(kind, method, None):
            raise UnsupportedEstimator(f"cannot compile a {name}: it has its own {method}")
    if not hasattr(estimator, "tree_" if kind in lone else "estimators_"):
        raise ValueError(f"this {name} is not fitted yet")
    return [estimator.tree_] if kind in lone else [each.tree_ for each in estimator.estimators_]


class UnsupportedEstimator(TypeError, ValueError):
    """The model is not one of the kinds that treeframe compiles."""


def round_down(thresholds: np.ndarray) -> np.ndarray:
    """The greatest float32 at or below each double: it splits float32 features the same way."""
    nearest = thresholds.astype(np.float32)
    return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)


def _classes(estimator: Any) -> tuple[np.ndarray, ...]:
    if not hasattr(estimator, "classes_"):
        return ()
    per_output = estimator.classes_ if estimator.n_outputs_ > 1 else [estimator.classes_]
    return tuple(np.array(labels) for labels in per_output)


def _leaf_values(tree: Any, widths: list[int]) -> np.ndarray:
    """scikit-learn pads every output to the largest number of classes; drop the padding."""
    values = tree.value.compress(tree.children_left < 0, axis=0)
    outputs = [values[:, output, :width] for output, width in enumerate(widths)]
    return outputs[0] if len(outputs) == 1 else np.hstack(outputs)


def estimator_fields(estimator: Any) -> dict[str, Any]:
    """The arguments of `Forest` for a fitted estimator."""
    trees = _trees(estimator)
    classes = _classes(estimator)
    widths = [len(labels) for labels in classes] or [1] * estimator.n_outputs_
    sizes = [tree.node_count for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]], dtype=np.int32)

    def joined(name: str, dtype: type) -> np.ndarray:
        return np.concatenate(
            [getattr(tree, name) for tree in trees], dtype=dtype, casting="unsafe"
        )

    def children(name: str) -> np.ndarray:
        local = joined(name, np.int32)
        return np.where(local < 0, local, local + np.repeat(roots, sizes))

    left = children("children_left")
    values = np.concatenate([_leaf_values(tree, widths) for tree in trees])
    values.flags.writeable = False  # spares `Forest` a copy of its largest array
    return {
        "n_features": int(estimator.n_features_in_),
        "roots": roots,
        "feature": joined("feature", np.int32),
        "threshold": round_down(joined("threshold", np.float64)),
        "missing_left": joined("missing_go_to_left", bool) & (left >= 0),
        "left": left,
        "right": children("children_right"),
        "visits": joined("n_node_samples", np.float32),
        "values": values,
        "classes": classes,
        "feature_names": tuple(map(str, getattr(estimator, "feature_names_in_", ()))),
        "lone_tree": hasattr(estimator, "tree_"),
    }
