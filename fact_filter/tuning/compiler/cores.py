"""From counts under emulation to an estimate of time. No board was at hand to check these on."""

from typing import NamedTuple

from fact_filter.boards.counting import Counts
from fact_filter.tuning.compiler import trends
from treeframe import Forest, Options


class Core(NamedTuple):
    """Round figures for a board's CPU. Delays are in cycles."""

    megahertz: float
    instructions_per_cycle: float  # when nothing stalls
    misprediction: float
    last_cache: float
    memory: float
    misses_in_flight: int


CORES = {
    "x86-64": Core(3400, 3.0, 16, 40, 250, 10),  # a Core i7-6700
    "pi2": Core(900, 0.9, 8, 12, 130, 2),
    "pi4": Core(1500, 2.0, 15, 21, 200, 6),
    "pi5": Core(2400, 3.0, 11, 30, 280, 12),
    "t4240": Core(1800, 1.3, 10, 20, 180, 4),
}


def estimated_nanoseconds(core: Core, counts: Counts, forest: Forest, options: Options) -> float:
    """Instructions alone would always favour if-else code, whose cost is its wrong guesses and
    its waits for memory. The emulator knows no branch predictor, so the forest's odds stand in."""
    first_misses = counts.code_misses + counts.data_misses
    waiting = core.last_cache * first_misses + core.memory * counts.last_misses
    if trends.family(options) == "lockstep":
        waiting /= min(options.interleave, forest.n_trees, core.misses_in_flight)
    else:
        waiting += core.misprediction * trends.Paths(forest).surprises_per_row
    return 1e3 * (counts.instructions / core.instructions_per_cycle + waiting) / core.megahertz
