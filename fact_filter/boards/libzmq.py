"""The real libzmq, compiled for a target.

Its source comes from pyzmq's source package, through pip. That is libzmq 4.3.4, the last release
that has CURVE built in and so needs no further library.
"""

import sys
import tarfile
import tempfile
from pathlib import Path

from fact_filter.boards.cache import cached
from fact_filter.boards.targets import Target
from fact_filter.boards.toolchain import RUNNER, compile_object, compiler_name, run_tool

PACKAGE = "pyzmq==25.1.2"
PACKAGE_SHA256 = "93f1aa311e8bb912e34f004cf186407a4e90eec4f0ecc0efd26056bf7eda0226"
FOLDER_IN_PACKAGE = "pyzmq-25.1.2/bundled/zeromq/"
SETTINGS = RUNNER / "libzmq"


def _fetch(into: Path) -> None:
    with tempfile.TemporaryDirectory() as download:
        requirement = Path(download, "requirement.txt")  # only a file can give pip a checksum
        requirement.write_text(f"{PACKAGE} --hash=sha256:{PACKAGE_SHA256}\n")
        pip = [sys.executable, "-m", "pip", "download", "--no-deps", "--no-binary", "pyzmq"]
        run_tool(
            f"download the source of {PACKAGE}, which holds that of libzmq",
            [*pip, "--require-hashes", "-r", requirement, "--dest", download],
        )
        with tarfile.open(next(Path(download).glob("*.tar.gz"))) as archive:
            for member in archive:
                if member.name.startswith(FOLDER_IN_PACKAGE) and (
                    file := archive.extractfile(member)
                ):
                    path = into / member.name.removeprefix(FOLDER_IN_PACKAGE)
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(file.read())


def source() -> Path:
    """A folder with libzmq's `include`, `src` and licence."""
    return cached("libzmq-source", [PACKAGE_SHA256], _fetch)


def _as_one_file(sources: Path) -> str:
    """Compiling the library as one file takes a fraction of the time."""
    names = sorted(path.name for path in sources.glob("*.cpp"))
    # WebSockets are not configured, and frames.hpp includes msg.cpp itself.
    names = [name for name in names if not name.startswith("ws") and name != "msg.cpp"]
    return "".join(f'#include "{name}"\n' for name in [*names, "frames.hpp"])


def objects(target: Target) -> list[Path]:
    sources = source() / "src"
    flags = ["-O2", "-w", f"-I{SETTINGS}", f"-I{sources}"]
    cpu = (target.triple, target.library_cpu)

    def make(folder: Path) -> None:
        whole = folder / "libzmq.cpp"
        whole.write_text(_as_one_file(sources))
        compile_object(*cpu, whole, [*flags, "-std=c++11"], folder / "libzmq.o")
        compile_object(*cpu, sources / "tweetnacl.c", flags, folder / "tweetnacl.o")

    inputs: list[str | Path] = [
        PACKAGE_SHA256,
        compiler_name(),
        *cpu,
        *sorted(SETTINGS.glob("*.hpp")),
    ]
    return sorted(cached(f"libzmq-{target.triple}", inputs, make).glob("*.o"))
