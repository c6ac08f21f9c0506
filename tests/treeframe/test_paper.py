"""The probabilistic model and the layouts are what Tree Framing defines."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import treeframe
from tests.treeframe.oracle import small_forest
from treeframe import Forest, Options, paths, targets
from treeframe.layouts import if_else, native

#            0
#       1 (30)      2 (70)
#    3 (20) 4 (10)  5 (10)  6 (60)
#                        7 (45)  8 (15)
#                     9 (40) 10 (5)
LEFT = np.array([1, 3, 5, -1, -1, -1, 7, 9, -1, -1, -1], np.int32)
TREE = Forest(
    n_features=1,
    roots=np.zeros(1, np.int32),
    feature=np.zeros(11, np.int32),
    threshold=np.arange(11, dtype=np.float32),
    missing_left=np.zeros(11, bool),
    left=LEFT,
    right=np.where(LEFT < 0, LEFT, LEFT + 1),
    visits=np.array([100, 30, 70, 20, 10, 10, 60, 45, 15, 40, 5], np.float32),
    values=np.arange(6.0)[:, None],
)


def test_probabilities_by_hand():
    assert_allclose(paths.branch_probabilities(TREE)[[1, 6, 9]], [0.3, 6 / 7, 8 / 9])
    assert_allclose(paths.path_probabilities(TREE), TREE.visits / 100)
    assert_allclose(paths.expected_path_lengths(TREE), [0.4 * 2 + 0.15 * 3 + 0.45 * 4])


def test_a_sample_gives_the_path_lengths_that_scikit_learn_counts():
    estimator, X = small_forest()
    sample = X[X[:, 0] > 1]
    counted = [t.decision_path(sample).sum() / len(sample) - 1 for t in estimator.estimators_]
    assert_allclose(paths.expected_path_lengths(treeframe.profile(estimator, sample)), counted)
    compiled = treeframe.compile(estimator, "optimised-native", sample=sample)
    assert (compiled.predict_proba(X) == estimator.predict_proba(X)).all()


def test_native_orders():
    assert native.breadth_first(TREE).tolist() == [0, 1, 2, 6, 7]
    assert native.in_runs(TREE, tau=25).tolist() == [0, 2, 6, 7, 1]
    assert native.in_runs(TREE, tau=2).tolist() == [0, 2, 6, 7, 1]


def test_tau_ends_a_run():
    visits = np.array([100, 45, 55, 25, 20, 15, 40, 30, 10, 20, 10], np.float32)
    forest = Forest.from_arrays(TREE.to_arrays() | {"visits": visits})
    assert native.in_runs(forest, tau=2).tolist() == [0, 2, 1, 6, 7]
    assert native.in_runs(forest, tau=3).tolist() == [0, 2, 6, 1, 7]


@pytest.mark.parametrize(("int16", "node_bytes"), [(False, 8), (True, 6)])
def test_native_nodes_are_narrow(int16, node_bytes):
    assert (
        native.native_tables(TREE, np.arange(6), native.breadth_first(TREE), int16).nodes.itemsize
        == node_bytes
    )


def test_the_kernel_takes_the_likeliest_paths():
    sizes = if_else.node_bytes(TREE, targets.TARGETS["armv7"])
    for beta, nodes in {0: [], 136: [0, 2, 6, 7, 9], 176: [0, 1, 2, 3, 6, 7, 9]}.items():
        assert np.flatnonzero(if_else.kernel(TREE, sizes, beta, per_tree=True)).tolist() == nodes


def test_beta_for_each_tree_or_for_the_forest():
    forest = Forest.from_estimator(small_forest()[0])
    sizes = if_else.node_bytes(forest, targets.TARGETS["ppc64"])
    spent = np.add.reduceat(sizes * if_else.kernel(forest, sizes, 500, True), forest.roots)
    assert ((spent > 500 - 48) & (spent <= 500)).all()
    assert 500 - 48 < sizes @ if_else.kernel(forest, sizes, 500, False) <= 500


def test_the_likelier_child_comes_first_and_the_rest_behind_goto():
    options = Options("optimised-if-else", beta=136)
    source = treeframe.export(TREE, options=options, target="armv7").source
    code = source[source.index("uint32_t tf_tree_0") :]
    assert code.index("return 4;") < code.index("goto node_1;") < code.index("return 0;")
    assert "goto node" not in treeframe.export(TREE, layout="if-else").source


def test_cache_sizes_are_read_as_linux_lists_them(tmp_path):
    caches = [("1", "Data", "48K"), ("1", "Instruction", "32K"), ("2", "Unified", "1280K")]
    for index, cache in enumerate([*caches, ("3", "Unified", "30720K")]):
        (tmp_path / f"index{index}").mkdir()
        for name, text in zip(("level", "type", "size"), cache, strict=True):
            (tmp_path / f"index{index}" / name).write_text(text + "\n")
    assert targets.cache_sizes(tmp_path) == {
        "data_cache_bytes": 49152,
        "code_cache_bytes": 32768,
        "l2_cache_bytes": 1310720,
    }
