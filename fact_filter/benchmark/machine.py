"""Describe this machine."""

import platform
from pathlib import Path

import joblib
import psutil

from fact_filter.benchmark._timing import COMPILER
from fact_filter.benchmark.report import Machine
from treeframe.cpu import instruction_sets
from treeframe.targets import cpu_name


def _cpu_or_board() -> str:
    """A board's firmware has a better name for it than an ARM or PowerPC core has for itself."""
    board = Path("/proc/device-tree/model")
    return board.read_text().rstrip("\0") if board.exists() else cpu_name()


def _is_emulated() -> bool:
    """qemu-user points the first of these links at its guest, and leaves the second at itself."""
    guest, host = Path("/proc/self/exe"), Path("/proc/thread-self/exe")
    return host.exists() and guest.readlink() != host.readlink()


def this_machine(name: str | None = None) -> Machine:
    return Machine(
        name=(name or platform.node())[:100],
        architecture=platform.machine(),
        emulated=_is_emulated(),
        cpu=_cpu_or_board()[:200],
        cores=joblib.cpu_count(),  # those that a container lets us use
        memory_mb=round(psutil.virtual_memory().total / 1e6),
        system=f"{platform.system()} {platform.release()}, Python {platform.python_version()}",
        compiler=COMPILER[:200],
        instruction_set=instruction_sets()[0],
    )
