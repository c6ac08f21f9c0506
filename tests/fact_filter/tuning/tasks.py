"""Tasks for other processes to import: a smooth hill, and some that misbehave."""

import math
import os
import signal
import subprocess
import sys
import time
from dataclasses import dataclass

import numpy as np

from fact_filter.tuning.compiler import trends
from fact_filter.tuning.compiler.meters import ROW_LAYOUTS, Reading
from fact_filter.tuning.space import Choice, Range, Space
from fact_filter.tuning.trials import Outcome
from treeframe import targets

SPACE = Space(
    {
        "x": Range(0.0, 1.0),
        "n": Range(1, 256, log=True, integer=True),
        "kind": Choice(("a", "b", "c")),
    }
)


def height(point):
    """1 at x = 0.3, n = 32, kind b."""
    distance = (point["x"] - 0.3) ** 2 + (math.log2(point["n"] / 32) / 8) ** 2
    return math.exp(-4 * distance) * (1 if point["kind"] == "b" else 0.8)


class Hill:
    """Its checkpoint holds the share reached, and the figures say which it was given."""

    def __call__(self, request, checkpoint, threads):
        figures = {"from": float(checkpoint["share"]) if checkpoint else 0.0, "threads": threads}
        return Outcome(height(request.point), figures=figures), {"share": np.array(request.share)}


class Unruly:
    def __call__(self, request, checkpoint, threads):
        match request.point["deed"]:
            case "raise":
                raise RuntimeError("no luck")
            case "crash":
                os.kill(os.getpid(), signal.SIGKILL)
            case "hang":
                time.sleep(3600)
            case "hoard":
                hoard = np.ones(100_000_000)
                time.sleep(3600 * hoard[0])
            case "overreach":
                np.ones(2**50)
        return Outcome(0.5), None


def hang_with_a_child(pid_file):
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(3600)"])
    pid_file.write_text(f"{os.getpid()} {child.pid}\n")
    child.wait()


@dataclass(frozen=True)
class PretendMeter:
    """A machine on which each family of layouts takes so many microseconds; None fails."""

    native: float
    if_else: float | None = 3
    name, basis, per_event, exports = "pretend", "measured", True, False
    target, layouts = targets.TARGETS["x86-64"], ROW_LAYOUTS

    def __call__(self, forest, options, rows):
        times = {"native": self.native, "if-else": self.if_else, "lockstep": 1}
        if (microseconds := times[trends.family(options)]) is None:
            raise OSError("it does not compile")
        code = trends.code_bytes(forest, options, self.target)
        return Reading(code, trends.table_bytes(forest, options), 1000 * microseconds)
