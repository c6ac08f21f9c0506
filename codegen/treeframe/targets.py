"""The machines that code can be made for: their layouts, caches and constants from the paper."""

import functools
import platform
from dataclasses import dataclass, replace
from pathlib import Path

from treeframe import cpu

GENERATED_LAYOUTS = ("naive-native", "native", "optimised-native", "if-else", "optimised-if-else")
PORTABLE_LAYOUTS = (*GENERATED_LAYOUTS, "lockstep", "blocked")
KIB = 1024


@dataclass(frozen=True)
class Target:
    architecture: str
    vector_units: tuple[str, ...]  # widest first
    code_cache_bytes: int
    data_cache_bytes: int
    l2_cache_bytes: int
    tau: int  # the paper's
    node_bytes: tuple[int, int, int]  # its estimates of code: integer split, float split, leaf

    @property
    def layouts(self) -> tuple[str, ...]:
        return (*PORTABLE_LAYOUTS, *(f"sliced-{unit}" for unit in self.vector_units))

    @property
    def beta(self) -> int:
        """The paper's budgets are half of L2 on its x86 and all of L1 on its ARM and PowerPC."""
        return self.l2_cache_bytes // 2 if self.architecture == "x86-64" else self.code_cache_bytes


# Caches are those of an i7-6700, a Raspberry Pi 2, a Raspberry Pi 4 and a T4240.
TARGETS = {
    target.architecture: target
    for target in (
        Target(
            "x86-64", ("avx512", "avx2", "sse2"), 32 * KIB, 32 * KIB, 256 * KIB, 25, (28, 17, 10)
        ),
        Target("armv7", ("neon",), 32 * KIB, 32 * KIB, 512 * KIB, 8, (20, 32, 8)),
        Target("aarch64", ("neon",), 48 * KIB, 32 * KIB, 1024 * KIB, 8, (20, 32, 8)),
        Target("ppc64", ("altivec",), 32 * KIB, 32 * KIB, 2048 * KIB, 8, (20, 48, 8)),
    )
}
_MACHINES = {"x86_64": "x86-64", "aarch64": "aarch64", "arm64": "aarch64"}
_CACHE_FIELDS = {
    ("1", "Instruction"): "code_cache_bytes",
    ("1", "Data"): "data_cache_bytes",
    ("2", "Unified"): "l2_cache_bytes",
}


def vector_bytes(layout: str) -> int:
    return {"sliced-avx512": 64, "sliced-avx2": 32}.get(layout, 16)


def cache_sizes(folder: Path = Path("/sys/devices/system/cpu/cpu0/cache")) -> dict[str, int]:
    """The caches that Linux lists, as fields of `Target`. Some boards list none."""
    sizes = {}
    for size in folder.glob("index*/size"):
        level, kind = (size.with_name(name).read_text().strip() for name in ("level", "type"))
        kibibytes = int(size.read_text().strip().removesuffix("K"))
        if (level, kind) in _CACHE_FIELDS and kibibytes:
            sizes[_CACHE_FIELDS[level, kind]] = kibibytes * KIB
    return sizes


@functools.cache
def _this_machine() -> Target:
    if architecture := _MACHINES.get(platform.machine()):
        known = TARGETS[architecture]
    else:  # the package is built without vector flags there, and has a small board's constants
        known = replace(TARGETS["armv7"], architecture=platform.machine(), vector_units=("plain",))
    return replace(known, **cache_sizes())  # type: ignore[arg-type]


def host() -> Target:
    """This machine, with the vector units that its CPU has and `TREEFRAME_ISA` allows."""
    target = _this_machine()
    return replace(target, vector_units=(*cpu.instruction_sets()[:-1], target.vector_units[-1]))


@functools.cache
def cpu_name() -> str:
    """What tells this model of CPU from others."""
    info = Path("/proc/cpuinfo")
    wanted = ("model name", "cpu family", "model", "CPU implementer", "CPU part", "cpu")
    found: dict[str, str] = {}
    for line in info.read_text().splitlines() if info.exists() else ():
        key, _, value = line.partition(":")
        found.setdefault(key.strip(), value.strip())
    return " ".join(found[key] for key in wanted if key in found) or platform.machine()


def find_target(target: str | Target) -> Target:
    if isinstance(target, Target):
        return target
    if target != "host" and target not in TARGETS:
        raise ValueError(f"the target {target!r} is not one of host, {', '.join(TARGETS)}")
    return host() if target == "host" else TARGETS[target]


def check_layout(layout: str, target: Target) -> None:
    if layout not in target.layouts:
        raise ValueError(
            f"the layout {layout!r} is not one that this {target.architecture} CPU runs; "
            f"choose auto, {', '.join(target.layouts)}"
        )
