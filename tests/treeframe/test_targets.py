"""Every layout on CPUs that we lack: under qemu, and AVX-512 through SIMDe. Also sanitizers."""

import platform
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor

import treeframe
from fact_filter.boards import targets as boards
from fact_filter.boards.toolchain import zig
from tests.treeframe.boosters import fitted
from tests.treeframe.harness import STRICT, check_exports
from tests.treeframe.oracle import counts_forest, edge_rows, noisy_data, small_forest
from treeframe.targets import TARGETS

pytestmark = pytest.mark.slow

BOARDS = {
    "armv7": (
        "arm-linux-gnueabihf-gcc -mcpu=cortex-a7 -mfpu=neon-vfpv4",
        "qemu-arm -cpu cortex-a7",
    ),
    "aarch64": ("aarch64-linux-gnu-gcc -mcpu=cortex-a72", "qemu-aarch64 -cpu cortex-a72"),
    "ppc64": ("powerpc64-linux-gnu-gcc -mcpu=e6500 -maltivec", "qemu-ppc64 -cpu e6500"),
}
SIMDE = """
#define SIMDE_ENABLE_NATIVE_ALIASES
#define SIMDE_NO_NATIVE
#include <simde/x86/avx512.h>
#define __mmask16 simde__mmask16
#define __mmask32 simde__mmask32
#ifndef _mm512_cmpeq_epi16_mask /* as in SIMDe 0.7 */
#define _mm512_cmpeq_epi16_mask(a, b) _mm512_cmpge_epi16_mask(a, b) & _mm512_cmpge_epi16_mask(b, a)
#endif
#define __AVX512BW__ 1
"""
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 host")


@pytest.fixture(scope="module")
def classifier():
    """Seven classes, shallow trees, NaN in all but the first blocks, and denormal features."""
    estimator, X = small_forest(n_classes=7, missing=0.1, n_features=6, n_estimators=3)
    rows = edge_rows(estimator, X)
    return estimator, np.vstack([np.nan_to_num(rows), rows, np.full((3, 6), 1e-45, np.float32)])


@pytest.fixture(scope="module")
def regressor():
    """Eleven outputs, deep trees with walks below their tops, and searches of 1 to 11 bits."""
    X, y = noisy_data(3000, 13, n_classes=3000)
    X[:, 1:12] = np.floor(np.random.default_rng(0).random((3000, 11)) * 2 ** np.arange(1, 12))
    targets = np.outer(y, np.arange(11)) % 1009
    estimator = ExtraTreesRegressor(4, max_features=1, random_state=0).fit(X, targets)
    for tree in estimator.estimators_:  # few distinct thresholds on the first features
        tree.tree_.threshold[tree.tree_.feature > 0] //= 1
    return estimator, edge_rows(estimator, X, most=200)


def boosted_cases(target, layout):
    """Sums of both types, every link but the rarest, and categories. The host is their oracle."""
    names = [
        "xgboost, classes, sets",
        "xgboost, two classes",
        "lightgbm, tweedie",
        "exact, classes",
    ]
    for number, (model, rows) in enumerate(map(fitted, names)):
        # One in the layout is enough, since vector code takes long to compile.
        files = treeframe.export(model, f"b{number}", "auto" if number else layout, target=target)
        yield files, treeframe.compile(model, "lockstep"), rows.astype(np.float32)


def cases(target, layouts, classifier, regressor):
    yield from boosted_cases(target, layouts[-1])
    for number, layout in enumerate(layouts):
        yield treeframe.export(classifier[0], f"c{number}", layout, target=target), *classifier
        if layout.startswith("sliced"):
            counts = counts_forest(40)
            yield treeframe.export(counts[0], "p", layout, target=target), *counts
            options = treeframe.Options(layout, block_trees=3, slice_rows=0.5)
            yield treeframe.export(regressor[0], "r", options=options, target=target), *regressor
        if layout == "sliced-avx512":
            options = treeframe.Options(layout, level_tables=True)
            for name, (model, rows) in {"lc": classifier, "lr": regressor}.items():
                yield treeframe.export(model, name, options=options, target=target), model, rows
            small, X = small_forest(n_classes=2, max_depth=6, n_estimators=3)
            yield treeframe.export(small, "s", layout, target=target), small, X


@pytest.mark.parametrize("target", BOARDS)
def test_every_layout_under_qemu(tmp_path, target, classifier, regressor):
    compiler, emulator = (command.split() for command in BOARDS[target])
    if not (shutil.which(compiler[0]) and shutil.which(emulator[0])):
        pytest.skip(f"needs {compiler[0]} and {emulator[0]}")
    exports = list(cases(target, TARGETS[target].layouts, classifier, regressor))
    order = ">" if target == "ppc64" else "<"
    check_exports(tmp_path, exports, [*compiler, "-O2", "-static", *STRICT], emulator, order)


@pytest.mark.parametrize("board", boards.TARGETS.values(), ids=boards.TARGETS)
def test_boosted_models_on_every_board(tmp_path, board):
    pytest.importorskip("ziglang")
    if not shutil.which(board.emulator[0]):
        pytest.skip(f"needs {board.emulator[0]}")
    exports = list(boosted_cases(board.treeframe, board.layout))
    words = ["cc", "-target", board.triple, f"-mcpu={board.cpu}", "-O2", "-ffp-contract=off"]
    order = ">" if board.treeframe_architecture == "ppc64" else "<"
    check_exports(tmp_path, exports, partial(zig, "compile", words), board.emulator, order)


@on_x86
def test_avx512_through_simde(tmp_path, classifier, regressor):
    if not Path("/usr/include/simde").is_dir():
        pytest.skip("needs libsimde-dev")
    (tmp_path / "simde.h").write_text(SIMDE)
    (tmp_path / "immintrin.h").touch()
    flags = ["-O1", "-w", "-Wno-psabi", f"-I{tmp_path}", "-include", tmp_path / "simde.h"]
    exports = list(cases("x86-64", ["sliced-avx512"], classifier, regressor))
    check_exports(tmp_path, exports, ["cc", *flags])


@on_x86
@pytest.mark.parametrize("unit", treeframe.targets.host().vector_units)
def test_under_sanitizers(tmp_path, unit, classifier, regressor):
    exports = list(cases("host", [f"sliced-{unit}"], classifier, regressor))
    flags = ["-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    check_exports(tmp_path, exports, ["cc", *flags, *treeframe.cpu.VARIANT_FLAGS.get(unit, [])])
