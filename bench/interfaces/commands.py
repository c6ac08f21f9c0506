"""The commands. Each case makes its input, and gives the arguments for a size."""

import shutil
from collections.abc import Callable
from pathlib import Path

from bench.interfaces import inputs
from bench.process import measure
from fact_filter.local.processes import FACT_FILTER

Arguments = list[object]


def _out(name: str) -> Arguments:
    return ["--out", name, "--force"]


def _fresh(folder: str) -> Arguments:
    shutil.rmtree(folder, ignore_errors=True)
    return ["--out", folder]


def _simulate(name: str) -> Callable[[int], Arguments]:
    return lambda events: ["simulate", "--particle", "proton", "--events", events, *_out(name)]


def _features(events: int) -> Arguments:
    in_one_file = min(events, 2000)
    return ["features", *[inputs.raw(in_one_file)] * (events // in_one_file), *_out("out.h5")]


def _night(seconds: int) -> Arguments:
    return ["simulate-night", "--seconds", seconds, *_fresh(f"telescope-{seconds}")]


def _filter(seconds: int) -> Arguments:
    if not (folder := Path(f"telescope-{seconds}/raw")).exists():
        measure([*FACT_FILTER, *_night(seconds)])
    return ["filter", inputs.model(), folder, *_fresh("night")]


def _train(rows: int) -> Arguments:
    signal, background = inputs.table(rows // 10, "diffuse-gamma"), inputs.table(rows)
    tables = ["--signal", signal, "--background", background]
    return ["train", *tables, "--keep", max(1e-4, 100 / rows), *_out("out.model")]


def _predict(suffix: str) -> Callable[[int], Arguments]:
    def arguments(rows: int) -> Arguments:
        table = inputs.table(rows, suffix=suffix)
        return ["predict", inputs.model(), table, *_out(f"out.{suffix}")]

    return arguments


def _calibrate(rows: int) -> Arguments:
    keep = max(1e-4, 20 / rows)
    return ["calibrate", inputs.model(), inputs.table(rows), "--keep", keep, *_out("out.model")]


def _of_received(command: str, out: str, *options: str) -> Callable[[int], Arguments]:
    return lambda runs: [command, inputs.received(runs), *options, *_out(out)]


def _track(minutes: int) -> Arguments:
    pointing = ["--pointing", "84.05 22.47", "--start", "2015-01-23T19:45", "--minutes", minutes]
    return ["track", "Crab", *pointing, *_out("out.csv")]


def _bench(tenths: int) -> Arguments:
    return ["bench", inputs.model(), "--seconds", tenths / 10, "--meter", "none", *_out("timings")]


def _report(reports: int) -> Arguments:
    if not (path := Path("timings/report.json")).exists():
        measure([*FACT_FILTER, *_bench(5)])
    return ["report", *[path] * reports, *_out("out.html")]


def _demo(events: int) -> Arguments:
    sizes = ["--events", events, "--training-events", 9000, "--keep", 0.005]
    return ["demo", *sizes, *_fresh("demo")]


# The unit, the small and the large size, and the arguments.
COMMANDS: dict[str, tuple[str, tuple[int, ...], Callable[[int], Arguments]]] = {
    "simulate, table": ("events", (10, 100_000), _simulate("out.h5")),
    "simulate, raw": ("events", (10, 2000), _simulate("out.fits")),
    "features": ("events", (10, 50_000), _features),
    "simulate-night": ("seconds in a run", (30, 300), _night),
    "filter": ("seconds in a run", (30, 300), _filter),
    "show --brightest": (
        "events",
        (10, 2000),
        lambda events: ["show", inputs.raw(events), "--brightest", *_out("out.png")],
    ),
    "train, tables": ("rows", (10_000, 4 * 10**6), _train),
    "predict, HDF5": ("rows", (1000, 10**7), _predict("h5")),
    "predict, CSV": ("rows", (1000, 10**6), _predict("csv")),
    "calibrate": ("rows", (1000, 10**7), _calibrate),
    "track": ("minutes", (20, 1440), _track),
    "analyze": ("runs", (1, 1000), lambda runs: ["analyze", inputs.received(runs)]),
    "analyze --model": (
        "runs",
        (1, 1000),
        lambda runs: ["analyze", inputs.received(runs), "--model", inputs.model()],
    ),
    "export": ("runs", (1, 1000), _of_received("export", "dl3")),
    "features, received": ("runs", (1, 100), _of_received("features", "out.h5")),
    "show, received": ("runs", (1, 1000), _of_received("show", "out.png", "--brightest")),
    "compile": ("model", (1,), lambda _: ["compile", inputs.model(), *_out("generated")]),
    "build": (
        "model",
        (1,),
        lambda _: ["build", inputs.model(), "--target", "x86-64", *_out("board")],
    ),
    "keys": ("pair", (1,), lambda _: ["keys", *_fresh("keys")]),
    "bench": ("tenths of a second per load", (5,), _bench),
    "report": ("reports", (1, 10), _report),
    "demo": ("events", (1000,), _demo),
}
