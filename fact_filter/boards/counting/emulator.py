"""Run a program under qemu with plugin.c, which counts what lies between the program's marks."""

import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fact_filter.boards.cache import cached
from fact_filter.boards.targets import Target
from fact_filter.boards.toolchain import run_tool, zig

SOURCES = Path(__file__).parent


class Counts(NamedTuple):
    """Misses are of 64-byte lines: in the two first-level caches, and in the last level."""

    instructions: float
    code_misses: float
    data_misses: float
    last_misses: float


def _plugin() -> Path:
    source = SOURCES / "plugin.c"

    def make(folder: Path) -> None:
        words = ["cc", "-O2", "-shared", "-fPIC", "-mcpu=baseline"]
        zig("compile the counting plugin", words, [source], folder / "count.so")

    return cached("qemu-plugin", [source, SOURCES / "marker.h"], make) / "count.so"


def count_stretches(target: Target, program: Path, *arguments: str | Path) -> np.ndarray:
    """One row of `Counts` for each stretch that the program marks."""
    if not (qemu := shutil.which(target.emulator[0])):
        raise FileNotFoundError(f"counting needs {target.emulator[0]}: apt install qemu-user")
    caches = {"code": target.code_cache, "data": target.data_cache, "last": target.last_cache}
    settings = [f"{name}={cache.kib}x{cache.ways}" for name, cache in caches.items()]
    plugin = ",".join([f"file={str(_plugin()).replace(',', ',,')}", *settings])
    output = run_tool(
        "count under emulation, which needs qemu-user 7 or 8 with plugins, as in Debian 12",
        [qemu, *target.emulator[1:], "-plugin", plugin, program, *arguments],
        env={},  # it lies on the stack, and would shift addresses from one machine to the next
    )
    return np.array(output.split(), np.int64).reshape(-1, len(Counts._fields))
