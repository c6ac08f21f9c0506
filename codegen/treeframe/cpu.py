"""Which vector instruction sets there are, and which of them this CPU runs.

The build reads this file too, before any extension exists.
"""

import os
import platform

# Best first; include/tf_cpu.h checks for the same features. "baseline" is what every CPU of the
# architecture has: SSE2, or NEON on AArch64.
_X86_FLAGS = {
    "avx512": ["-mavx2", "-mbmi2", "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"],
    "avx2": ["-mavx2", "-mbmi2"],
}
VARIANT_FLAGS = {**(_X86_FLAGS if platform.machine() == "x86_64" else {}), "baseline": []}


def instruction_sets() -> tuple[str, ...]:
    """The instruction sets that this CPU runs, best first; `TREEFRAME_ISA` caps them."""
    from treeframe._cpu import BEST

    names = tuple(VARIANT_FLAGS)
    cap = os.environ.get("TREEFRAME_ISA", BEST)
    if cap not in names:
        raise ValueError(f"TREEFRAME_ISA is {cap!r}; choose one of {', '.join(names)}")
    return names[max(names.index(cap), names.index(BEST)) :]
