"""What one row costs an exported forest on a target."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fact_filter.boards.counting.emulator import SOURCES, Counts, count_stretches
from fact_filter.boards.targets import Target
from fact_filter.boards.toolchain import compile_c, link


def count_forest(
    target: Target,
    sources: Sequence[Path],
    prefix: str,
    rows: np.ndarray,
    flags: Sequence[str] = (),
    n_values: int = 1,
) -> Counts:
    """The mean over `rows` of `PREFIX_predict`, which `sources` define, with warm caches."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "driver").mkdir()
        define = [f"-DPREDICT={prefix}_predict"]
        driver = compile_c(target, [SOURCES / "rows.c"], define, folder / "driver")
        program = link(target, driver + compile_c(target, sources, flags, folder), folder / "count")
        rows.astype("<f4").tofile(folder / "rows")
        sizes = map(str, (*rows.shape, n_values))
        _, warm = count_stretches(target, program, folder / "rows", *sizes)
    return Counts(*(warm / len(rows)).tolist())
