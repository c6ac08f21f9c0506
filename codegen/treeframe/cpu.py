"""Which vector instruction sets there are, and which of them this CPU runs.

The build reads this file too, so it imports only the standard library.
"""

import functools
import os
import platform
from pathlib import Path

# Per instruction set, best first: the CPU features that it needs, as Linux and the compilers
# spell them. "baseline" is what every CPU of the architecture has: SSE2, or NEON on AArch64.
_X86_FEATURES = {
    "avx512": ("avx2", "bmi2", "avx512f", "avx512bw", "avx512dq", "avx512vl"),
    "avx2": ("avx2", "bmi2"),
}
_FEATURES = {**(_X86_FEATURES if platform.machine() == "x86_64" else {}), "baseline": ()}

VARIANT_FLAGS = {name: [f"-m{flag}" for flag in needs] for name, needs in _FEATURES.items()}


@functools.cache
def _cpu_features() -> frozenset[str]:
    info = Path("/proc/cpuinfo")
    return frozenset(info.read_text().split() if info.exists() else ())


def instruction_sets() -> tuple[str, ...]:
    """The instruction sets that this CPU runs, best first; `TREEFRAME_ISA` caps them."""
    names = list(_FEATURES)
    cap = os.environ.get("TREEFRAME_ISA", names[0])
    if cap not in names:
        raise ValueError(f"TREEFRAME_ISA is {cap!r}; choose one of {', '.join(names)}")
    return tuple(n for n in names[names.index(cap) :] if _cpu_features() >= set(_FEATURES[n]))
