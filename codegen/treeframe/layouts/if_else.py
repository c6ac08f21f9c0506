"""The code of the paper's two if-else layouts; see kernels/tf_if_else.h."""

from collections.abc import Iterator

import numpy as np

from treeframe import ctext, paths
from treeframe.forest import Forest
from treeframe.layouts.lockstep import TooLarge, whole_thresholds
from treeframe.targets import Target

MAX_NODES = 500_000  # beyond this a compiler needs minutes and gigabytes
MAX_NESTING = 40  # deeper subtrees follow a goto: C99 promises only 127 levels, two for each `if`


def node_bytes(forest: Forest, target: Target, int16: bool = False) -> np.ndarray:
    """The paper's estimate of each node's machine code."""
    integer_split, float_split, leaf = target.node_bytes
    return np.where(forest.is_leaf, leaf, integer_split if int16 else float_split)


def kernel(forest: Forest, sizes: np.ndarray, beta: int, per_tree: bool) -> np.ndarray:
    """Which nodes fit in beta bytes, when whole paths are taken in order of probability."""
    best_path = paths.path_probabilities(forest)
    for splits in reversed(paths.split_levels(forest)):
        best_path[splits] = np.maximum(
            best_path[forest.left[splits]], best_path[forest.right[splits]]
        )
    group = forest.tree_of_node * per_tree
    order = np.lexsort((-best_path, group))  # stable, so a parent precedes its children
    spent = np.cumsum(sizes[order])
    spent -= (spent - sizes[order])[np.searchsorted(group, group)]
    chosen = np.zeros(forest.n_nodes, bool)
    chosen[order[spent <= beta]] = True
    return chosen


class _Printer:
    """Without a kernel, the left child always comes first; with one, the likelier child."""

    def __init__(
        self, forest: Forest, rows: np.ndarray, in_kernel: np.ndarray | None, int16: bool
    ) -> None:
        self.optimised, self.int16 = in_kernel is not None, int16
        swapped = np.zeros(forest.n_nodes, bool)
        if self.optimised:
            swapped = ~forest.is_leaf & (forest.visits[forest.right] > forest.visits[forest.left])
        self.swapped = swapped.tolist()
        self.first = np.where(swapped, forest.right, forest.left).tolist()
        self.second = np.where(swapped, forest.left, forest.right).tolist()
        self.hot = [True] * forest.n_nodes if in_kernel is None else in_kernel.tolist()
        self.threshold = (
            whole_thresholds(forest.threshold) if int16 else forest.threshold
        ).tolist()
        self.feature, self.leaf = forest.feature.tolist(), rows[forest.leaf_of_node].tolist()
        self.missing_left = forest.missing_left.tolist()

    def condition(self, node: int) -> str:
        """True for the rows of the child that comes first. Any comparison with NaN is false."""
        x, limit = f"x[{self.feature[node]}]", self.threshold[node]
        if self.int16 and not -(2**15) <= limit < 2**15 - 1:  # compilers warn of such comparisons
            return str(int((limit > 0) != self.swapped[node]))
        tests_right = self.swapped[node] if self.int16 else self.missing_left[node]
        test = f"{x} {'>' if tests_right else '<='} {ctext.number(limit, 'f')}"
        test = test if tests_right == self.swapped[node] else f"!({test})"
        return f"TF_LIKELY({test})" if self.optimised else test

    def subtree(self, top: int, postponed: list[int]) -> Iterator[str]:
        stack: list[tuple[int | str, int]] = [(top, 1)]
        while stack:
            item, nesting = stack.pop()
            if isinstance(item, str):
                line = item
            elif self.first[item] < 0:
                line = f"return {self.leaf[item]};"
            elif self.hot[item] != self.hot[top] or nesting > MAX_NESTING:
                postponed.append(item)
                line = f"goto node_{item};"
            else:
                line = f"if ({self.condition(item)}) {{"
                stack += [("}", nesting), (self.second[item], nesting + 1)]
                stack += [("} else {", nesting), (self.first[item], nesting + 1)]
            yield "  " * nesting + line

    def tree(self, number: int, root: int) -> Iterator[str]:
        yield f"static uint32_t tf_tree_{number}(const tf_feature *x)\n{{\n  (void)x;"
        postponed: list[int] = []
        yield from self.subtree(root, postponed)
        for node in postponed:  # which grows meanwhile
            yield f"node_{node}:{'' if self.hot[node] else ' TF_COLD'};"
            yield from self.subtree(node, postponed)
        yield "}\n"


def tree_functions(
    forest: Forest, rows: np.ndarray, in_kernel: np.ndarray | None, int16: bool
) -> str:
    """A function for each tree, which returns the leaf's entry in `rows`."""
    if forest.n_nodes > MAX_NODES:
        raise TooLarge(
            f"the forest has {forest.n_nodes} nodes, and the if-else layouts take at most "
            f"{MAX_NODES}; use 'auto'"
        )
    printer = _Printer(forest, rows, in_kernel, int16)
    lines = [line for t, root in enumerate(forest.roots.tolist()) for line in printer.tree(t, root)]
    names = ctext.listing([f"tf_tree_{t}" for t in range(forest.n_trees)])
    return "\n".join([*lines, f"static tf_tree *const tf_trees[TF_N_TREES] = {names};\n\n"])
