"""Run the Python daemon on Debian's 32-bit ARM Python, NumPy and pyzmq, under emulation.

    mmdebstrap --variant=extract --arch=armhf \\
        --include=base-files,python3,python3-numpy,python3-zmq,libpython3-dev bookworm ROOT
    python -m bench.arm_python MODEL ROOT

It needs qemu-user and gcc-arm-linux-gnueabihf. Only the extensions that the daemon imports are
cross-compiled. Its summaries must equal those of the daemon on this machine, bit for bit.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.daemon import replay
from fact_filter.local.processes import Processes
from fact_filter.receiver import read_summaries

PROJECT = Path(__file__).resolve().parents[1]
TRIPLE = "arm-linux-gnueabihf"
EVENTS = 100
PACKAGES = ("fact_data", "fact_filter", "codegen/treeframe")
EXTENSIONS = (
    *(f"codegen/treeframe/_{name}.pyx" for name in ("cpu", "runtime")),
    "fact_filter/chain/_chain.pyx",
    "fact_filter/model/_estimate.pyx",
    *(f"fact_filter/daemon/_{name}.pyx" for name in ("frames", "judge", "delivery")),
    *(f"fact_filter/uplink/_{name}.pyx" for name in ("guard", "packing")),
)


def install(root: Path, into: Path) -> None:
    for package in PACKAGES:
        skipped = shutil.ignore_patterns("*.so", "__pycache__")
        shutil.copytree(PROJECT / package, into / Path(package).name, ignore=skipped)
    for name in EXTENSIONS:
        pyx, out = PROJECT / name, into / name.removeprefix("codegen/")
        directives = "".join(re.findall("# distutils:.*\n", pyx.read_text()))
        sources = re.findall(r"\S+\.c\b", directives)
        if "libraries = firmware" in directives:
            sources += map(str, PROJECT.glob("firmware/*.c"))
        cython = [sys.executable, "-m", "cython", "-3", "-I.", "-Icodegen"]
        subprocess.run(
            [*cython, str(pyx), "-o", str(out.with_suffix(".c"))], cwd=PROJECT, check=True
        )
        (python,) = root.glob("usr/include/python3.*")
        numpy = root / "usr/lib/python3/dist-packages/numpy/core/include"
        includes = [pyx.parent, "firmware", "codegen/treeframe/include", python, numpy]
        gcc = [f"{TRIPLE}-gcc", "-shared", "-fPIC", "-O0", "-mfpu=neon", "-ffp-contract=off"]
        gcc += [*(f"-I{folder}" for folder in includes), f"-idirafter{root}/usr/include"]
        files = [str(out.with_suffix(".c")), *sources, "-o", str(out.with_suffix(".so"))]
        subprocess.run([*gcc, *files], cwd=PROJECT, check=True)


def summaries(model: Path, python: list[str]) -> dict[str, bytes]:
    with Processes(model) as processes:
        settings = {
            "model": str(model),
            "input": processes.input,
            "output": processes.output,
            "state": str(processes.state),
            "status_port": 0,
            "sample_prescale": 50,
            "timeout_s": 120,
        }
        path = processes.folder / "settings.toml"
        path.write_text(
            "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
        )
        replay(processes, EVENTS, "max")
        receiver = processes.receiver("--once")
        command = [*python, "-m", "fact_filter.daemon", str(path), "--once"]
        subprocess.run(command, cwd=processes.folder, check=True)
        print("received:", receiver.figures())
        return {name: column.tobytes() for name, column in read_summaries(processes.out).items()}


def main(model: Path, root: Path) -> None:
    with tempfile.TemporaryDirectory() as packages:
        install(root, Path(packages))
        libraries = ":".join(f"{root}/usr/lib/{TRIPLE}/{name}" for name in ("blas", "lapack"))
        qemu = ["qemu-arm", "-cpu", "cortex-a7", "-L", str(root)]
        qemu += ["-E", f"LD_LIBRARY_PATH={libraries}", "-E", f"PYTHONPATH={packages}"]
        there = summaries(model, [*qemu, f"{root}/usr/bin/python3", "-s"])
    here = summaries(model, [sys.executable])
    if differing := [name for name in here if here[name] != there[name]]:
        sys.exit(f"these columns differ: {', '.join(differing)}")
    print(f"all {len(here)} columns of {EVENTS} summaries are equal, bit for bit")


if __name__ == "__main__":
    main(*(Path(argument).absolute() for argument in sys.argv[1:]))
