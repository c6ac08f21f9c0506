"""Describe this machine."""

import platform
import re
from pathlib import Path

import joblib
import psutil

from fact_filter.benchmark._timing import COMPILER
from fact_filter.benchmark.report import Machine
from treeframe.cpu import instruction_sets


def cpu_name(cpuinfo: str) -> str | None:
    """A Pi names its board as `Model`, x86 its CPU as `model name`, and PowerPC as `cpu`."""
    for key in "Model", "model name", "cpu":
        if found := re.search(rf"^{key}\s*:(.+)", cpuinfo, re.MULTILINE):
            return " ".join(found[1].split())
    return None


def _is_emulated() -> bool:
    """qemu-user points the first of these links at its guest, and leaves the second at itself."""
    guest, host = Path("/proc/self/exe"), Path("/proc/thread-self/exe")
    return host.exists() and guest.readlink() != host.readlink()


def this_machine(name: str | None = None) -> Machine:
    cpuinfo = Path("/proc/cpuinfo")
    return Machine(
        name=(name or platform.node())[:100],
        architecture=platform.machine(),
        emulated=_is_emulated(),
        cpu=cpu_name(cpuinfo.read_text()) if cpuinfo.exists() else None,
        cores=joblib.cpu_count(),  # those that a container lets us use
        memory_mb=round(psutil.virtual_memory().total / 1e6),
        system=f"{platform.system()} {platform.release()}, Python {platform.python_version()}",
        compiler=COMPILER[:200],
        instruction_set=instruction_sets()[0],
    )
