"""What a stranger gets: an sdist, built and installed in a clean environment far from here."""

import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[1]


def run(*argv, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return subprocess.run(argv, cwd=cwd, env=environment, capture_output=True, text=True)


def succeed(*argv, cwd):
    result = run(*argv, cwd=cwd)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_an_installed_sdist_runs_the_demo_and_builds_for_a_board(tmp_path):
    here = tmp_path / "with spaces"
    succeed(sys.executable, "-m", "build", "--sdist", "--outdir", here, cwd=ROOT)
    succeed(sys.executable, "-m", "venv", "venv", cwd=here)
    (sdist,) = here.glob("*.tar.gz")
    pip, command = here / "venv/bin/pip", here / "venv/bin/fact-filter"
    succeed(pip, "install", sdist, cwd=here)

    sizes = "--events", "1000", "--training-events", "9000", "--keep", "0.005"
    figures = json.loads(succeed(command, "demo", "--out", "demo", "--json", *sizes, cwd=here))
    assert figures["received"] + figures["lost"] == 1000

    build = command, "build", "demo/demo.model", "--target", "x86-64", "--out", "board"
    _, advice = run(*build, cwd=here).stderr.split("of the extra `cross`; run: ")
    succeed("sh", "-c", advice, cwd=here)
    succeed(*build, cwd=here)
    succeed(here / "board/fact-filterd", "--self-test", cwd=here)

    # The oldest x86-64 CPU that NumPy supports has no AVX. But where OpenBLAS is held to the
    # kernels of another, NumPy needs that one. Its argsort for AVX2 goes wrong under qemu 7.2.
    oldest = os.environ.get("OPENBLAS_CORETYPE", "Nehalem")
    qemu = "qemu-x86_64", "-cpu", oldest, "-E", "NPY_DISABLE_CPU_FEATURES=X86_V3"
    old_cpu = *qemu, here / "venv/bin/python", "-m", "fact_filter"
    gammas = "--particle", "gamma", "--events", "3", "--jobs", "1"
    succeed(*old_cpu, "simulate", *gammas, "--out", "old.csv", cwd=here)
    (here / "old.csv.gz").write_bytes(gzip.compress((here / "old.csv").read_bytes()))
    succeed(*old_cpu, "predict", build[2], "old.csv.gz", "--out", "scored.h5", cwd=here)
