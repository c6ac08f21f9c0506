"""Time and memory of a whole process."""

import subprocess
import sys
from collections.abc import Sequence
from typing import NamedTuple

# Through a small process, because Linux starts a child's peak at its parent's size.
_WATCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.run(sys.argv[1:]).returncode
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(f"\\n{time.perf_counter() - start} {used.ru_utime + used.ru_stime} {used.ru_maxrss / 1000}")
sys.exit(status)
"""


class Used(NamedTuple):
    seconds: float
    cpu_seconds: float  # with its children's
    peak_mb: float  # of the largest process
    output: str


def measure(argv: Sequence[object]) -> Used:
    words = list(map(str, argv))
    done = subprocess.run([sys.executable, "-c", _WATCH, *words], capture_output=True, text=True)
    if done.returncode:
        raise ChildProcessError(f"{' '.join(words)} failed:\n{done.stderr[-2000:]}")
    output, _, figures = done.stdout.rstrip().rpartition("\n")
    seconds, cpu_seconds, peak_mb = map(float, figures.split())
    return Used(seconds, cpu_seconds, peak_mb, output)
