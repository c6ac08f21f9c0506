"""The boards that we build for: how to compile for each, and how to emulate it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from treeframe.targets import Target as ForestTarget


class Cache(NamedTuple):
    """All of these CPUs have lines of 64 bytes."""

    kib: int
    ways: int


@dataclass(frozen=True)
class Target:
    """`triple` and the CPUs are in Zig's spelling.

    The libraries are compiled for `library_cpu`, so that boards can share them. `variants` are the
    further CPUs for which the chain's vector code is compiled, to be chosen from at run time.
    """

    name: str
    description: str
    triple: str
    cpu: str
    library_cpu: str
    treeframe_architecture: str
    systemd_architecture: str
    emulator: tuple[str, ...]
    code_cache: Cache
    data_cache: Cache
    last_cache: Cache
    layout: str = "auto"  # of the forests; treeframe's choice suits cores that run out of order
    variants: Mapping[str, str] = field(default_factory=dict)

    @property
    def treeframe(self) -> "ForestTarget":
        """The same machine, as `treeframe.export` wants it."""
        from treeframe.targets import TARGETS  # with it comes NumPy, which --help can do without

        return replace(
            TARGETS[self.treeframe_architecture],
            code_cache_bytes=1024 * self.code_cache.kib,
            data_cache_bytes=1024 * self.data_cache.kib,
        )


_TARGETS = (
    Target(
        "x86-64",
        "any x86-64 computer (SSE2, AVX2 or AVX-512, chosen at start)",
        triple="x86_64-linux-musl",
        cpu="x86_64",
        library_cpu="x86_64",
        treeframe_architecture="x86-64",
        systemd_architecture="x86-64",
        emulator=("qemu-x86_64", "-cpu", "max"),
        code_cache=Cache(32, 8),  # as in a Core i7-6700
        data_cache=Cache(32, 8),
        last_cache=Cache(8192, 16),
        variants={"avx2": "x86_64+avx2", "avx512": "x86_64+avx512bw"},
    ),
    Target(
        "pi2",
        "Raspberry Pi 2 (Cortex-A7, NEON), or a later one with a 32-bit system",
        triple="arm-linux-musleabihf",
        cpu="cortex_a7",
        library_cpu="cortex_a7",
        treeframe_architecture="armv7",
        systemd_architecture="arm",
        emulator=("qemu-arm", "-cpu", "cortex-a7"),
        code_cache=Cache(32, 2),
        data_cache=Cache(32, 4),
        last_cache=Cache(512, 8),
        # In order, walking trees side by side gains little; this takes a third fewer instructions.
        layout="optimised-native",
    ),
    Target(
        "pi4",
        "Raspberry Pi 4 (Cortex-A72, NEON) with a 64-bit system",
        triple="aarch64-linux-musl",
        cpu="cortex_a72-crypto-aes-sha2",  # the Pi 4's cores lack these extensions
        library_cpu="generic",
        treeframe_architecture="aarch64",
        systemd_architecture="arm64",
        emulator=("qemu-aarch64", "-cpu", "cortex-a72"),
        code_cache=Cache(48, 3),
        data_cache=Cache(32, 2),
        last_cache=Cache(1024, 16),
    ),
    Target(
        "pi5",
        "Raspberry Pi 5 (Cortex-A76, NEON) with a 64-bit system",
        triple="aarch64-linux-musl",
        cpu="cortex_a76",
        library_cpu="generic",
        treeframe_architecture="aarch64",
        systemd_architecture="arm64",
        emulator=("qemu-aarch64", "-cpu", "cortex-a76"),
        code_cache=Cache(64, 4),
        data_cache=Cache(64, 4),
        last_cache=Cache(2048, 16),
    ),
    # Zig knows no e6500, which is an e5500 with AltiVec. Its generic ppc64 would emit fsqrt, an
    # illegal instruction on both.
    Target(
        "t4240",
        "NXP T4240 (e6500, 64-bit big-endian PowerPC, AltiVec)",
        triple="powerpc64-linux-musl",
        cpu="e5500+altivec",
        library_cpu="e5500+altivec",
        treeframe_architecture="ppc64",
        systemd_architecture="ppc64",
        emulator=("qemu-ppc64", "-cpu", "e6500"),
        code_cache=Cache(32, 8),
        data_cache=Cache(32, 8),
        last_cache=Cache(2048, 16),
    ),
)
TARGETS = {target.name: target for target in _TARGETS}


def find_target(name: str) -> Target:
    if name.lower() not in TARGETS:
        raise ValueError(f"there is no target {name!r}; choose one of {', '.join(TARGETS)}")
    return TARGETS[name.lower()]
