"""Put forests together, tree by tree, so that a trial can go on where it stopped."""

from dataclasses import replace
from typing import Any

import numpy as np

from treeframe import Forest

_PER_NODE = ("feature", "threshold", "missing_left", "visits", "values")


def joined(first: Forest, second: Forest) -> Forest:
    """The trees of both, which must read the same features and give the same outputs."""
    arrays = {name: getattr(second, name) for name in _PER_NODE}
    for name in ("roots", "left", "right"):
        nodes = getattr(second, name)
        arrays[name] = np.where(nodes < 0, nodes, nodes + first.n_nodes)
    both: dict[str, Any] = {
        name: np.concatenate([getattr(first, name), array]) for name, array in arrays.items()
    }
    return replace(first, **both)
