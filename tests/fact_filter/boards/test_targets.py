"""Every target builds, and runs on its own CPU under emulation."""

import dataclasses
import json
import re
import shutil
import subprocess

import pytest

from fact_filter.benchmark.report import read_report
from fact_filter.boards import TARGETS, libzmq
from fact_filter.boards import build as building
from fact_filter.boards.examples import make_examples
from fact_filter.boards.firmware import event_objects
from fact_filter.boards.toolchain import FIRMWARE, RUNNER, compile_c
from tests.models import small_model

pytestmark = pytest.mark.slow


def run(*command):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=300)


def self_tested_sets(*command):
    result = run(*command, "--self-test")
    assert result.returncode == 0, result.stderr
    passes = re.findall(r"passed with (\w+): 16 events, (\d+) kept", result.stdout)
    assert all(0 < int(kept) < 16 for _, kept in passes)
    return [name for name, _ in passes]


@pytest.mark.parametrize(
    ("name", "expected"), [("pi2", "neon"), ("pi4", "neon"), ("pi5", "neon"), ("t4240", "altivec")]
)
def test_the_self_test_passes(name, expected, runner):
    assert self_tested_sets(*runner(name)) == [expected]


@pytest.mark.parametrize(("cpu", "expected"), [("qemu64", ["sse2"]), ("Haswell", ["avx2", "sse2"])])
def test_x86_uses_what_the_cpu_has(cpu, expected, runner):
    assert self_tested_sets("qemu-x86_64", "-cpu", cpu, *runner("x86-64")) == expected


def test_the_self_test_notices_one_wrong_bit(monkeypatch, tmp_path):
    examples = make_examples(small_model())
    examples.results.view("u4")[15, -4] ^= 1
    monkeypatch.setattr(building, "make_examples", lambda model: examples)
    result = run(building.build(small_model(), TARGETS["x86-64"], tmp_path), "--self-test")
    assert result.returncode == 1 and "event 16 has a wrong score" in result.stderr


def test_a_tuned_layout_is_used_on_its_target_alone(tmp_path):
    tuned = {"x86-64": {"classifier": {"layout": "if-else"}}, "pi4": {"sign": {"layout": "no"}}}
    model = dataclasses.replace(small_model(), tuned=tuned)
    program = building.build(model, TARGETS["x86-64"], tmp_path)
    assert self_tested_sets(program)
    report = json.loads(run(program, "--bench", "--bench-s", 0.01).stdout)
    assert report["model"]["layout"] == "if-else"


def test_a_model_with_only_a_classifier(tmp_path):
    forests = {"classifier": small_model().forests["classifier"]}
    model = dataclasses.replace(small_model(), forests=forests, on_source=None)
    assert self_tested_sets(building.build(model, TARGETS["x86-64"], tmp_path))


@pytest.mark.parametrize(("name", "emulated"), [("x86-64", False), ("pi2", True), ("t4240", True)])
def test_bench_writes_a_report_that_admits_to_emulation(name, emulated, runner, tmp_path):
    path = tmp_path / "report.json"
    path.write_text(run(*runner(name), "--bench", "--bench-s", 0.05).stdout)
    report = read_report(path)
    assert (report.machine.name, report.machine.emulated) == (name, emulated)
    assert report.events_per_second > 0 and report.model.digest == small_model().digest.hex()


@pytest.mark.parametrize(
    ("name", "instructions"),
    [
        ("pi2", [r"vqrdmulh\.s16\s+q", r"vmax\.s16\s+q"]),
        ("pi4", [r"sqrdmulh\s+v\d+\.8h", r"smax\s+v\d+\.8h"]),
        ("pi5", [r"sqrdmulh\s+v\d+\.8h", r"smax\s+v\d+\.8h"]),
        ("t4240", ["vmhraddshs", "vmaxsh"]),
        ("x86-64", [r"pmaxsw\s.*xmm", r"vpmulhrsw\s.*ymm", r"vpmulhrsw\s.*zmm"]),
    ],
)
def test_the_chain_is_vector_code(name, instructions):
    objects = [path for path in event_objects(TARGETS[name]) if "traces_simd" in path.name]
    listing = run("llvm-objdump", "-d", *objects).stdout
    assert all(re.search(pattern, listing) for pattern in instructions)


@pytest.mark.parametrize("name", ["pi2", "t4240"])
def test_the_c_is_free_of_warnings(name, tmp_path):
    flags = ["-O0", "-Wall", "-Wextra", "-Werror", f"-I{libzmq.source()}/include"]
    sources = [*FIRMWARE.glob("*.c"), *RUNNER.glob("*.c")]
    assert len(compile_c(TARGETS[name], sources, flags, tmp_path)) == len(sources)


def test_the_unit_is_valid_and_hardened(built, tmp_path):
    folder = built("x86-64")
    assert small_model().digest.hex() in (folder / "INSTALL.md").read_text()
    program = shutil.copy(folder / "fact-filterd", tmp_path)
    unit = tmp_path / "fact-filterd.service"
    unit.write_text(
        (folder / unit.name).read_text().replace("/usr/local/bin/fact-filterd", program)
    )
    result = run("systemd-analyze", "verify", "--recursive-errors=no", unit)
    assert result.returncode == 0, result.stderr
    # The threshold is in tenths, on a scale from 0 (safe) to 10 (exposed).
    result = run("systemd-analyze", "security", "--offline=true", "--threshold=25", unit)
    assert result.returncode == 0, result.stdout


def test_a_build_is_replaced_only_by_force(cli, built, model_file):
    arguments = "build", model_file, "--target", "x86-64", "--out", built("x86-64")
    before = (built("x86-64") / "fact-filterd").read_bytes()
    assert "--force" in cli.error(*arguments)
    assert cli.figures(*arguments, "--force")["bytes"] == len(before)
    assert (built("x86-64") / "fact-filterd").read_bytes() == before
