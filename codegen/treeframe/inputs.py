"""Turn what callers pass as X into rows of float32, as scikit-learn does, a piece at a time."""

from typing import Any

import numpy as np

from treeframe.forest import Forest

PAGE_BYTES = 4096


def as_matrix(X: Any, forest: Forest) -> Any:
    """X as an array or a sparse matrix with the forest's columns; copied only if it must be."""
    matrix = X if type(X) is np.ndarray else _unwrapped(X, forest)
    if matrix.ndim != 2:
        raise ValueError(
            f"X must have two dimensions, rows and features, but has shape {matrix.shape}; "
            "for one row, use X.reshape(1, -1)"
        )
    if matrix.shape[1] != forest.n_features:
        raise ValueError(f"X has {matrix.shape[1]} features, but the forest {forest.n_features}")
    if matrix.dtype.kind not in "biufO":
        raise ValueError(f"X must hold real numbers, not {matrix.dtype}")
    return matrix


def _unwrapped(X: Any, forest: Forest) -> Any:
    if hasattr(X, "columns"):
        return _frame_values(X, forest.feature_names)
    if np.ma.is_masked(X):
        raise ValueError("X has masked entries; fill them, with NaN if they are missing values")
    return X.tocsr() if hasattr(X, "tocsr") else np.asarray(X)


def _frame_values(frame: Any, names: tuple[str, ...]) -> np.ndarray:
    given = tuple(frame.columns)
    if names and given != names and any(isinstance(name, str) for name in given):
        missing = [name for name in names if name not in given]
        unknown = [name for name in given if name not in names]
        raise ValueError(
            f"X's columns are not those of training: missing {missing}, unknown {unknown}"
            if missing or unknown
            else f"X's columns must be in the order of training: {list(names)}"
        )
    values = np.asarray(frame)
    if values.dtype == object and hasattr(frame, "iloc"):  # pandas, perhaps with its own NA
        return frame.to_numpy(np.float32, na_value=np.nan)
    return values


def is_ready(matrix: Any) -> bool:
    """Whether the kernels can read the matrix as it is."""
    return (
        isinstance(matrix, np.ndarray)
        and matrix.dtype == np.float32
        and matrix.flags.c_contiguous
        and matrix.flags.aligned
    )


def float_rows(piece: Any) -> np.ndarray:
    if is_ready(piece):
        return piece
    with np.errstate(over="ignore"):  # beyond float32 is infinite, and beyond every threshold
        dense = piece.toarray() if hasattr(piece, "toarray") else piece
        if dense.strides[1] > PAGE_BYTES:
            # Columns this far apart, as in a DataFrame, evict each other from the cache while
            # rows are gathered. Bring them close first.
            near = np.empty((len(dense) + 16, dense.shape[1]), np.float32, order="F")[:-16]
            near[...] = dense
            dense = near
        return np.array(dense, np.float32, order="C")
