"""Made-up reports."""

import copy
import json

from fact_filter.benchmark.report import Report

START = 1_800_000_000  # 2027-01-15 08:00:00 UTC

LEAST = {
    "format": "fact-filter report",
    "version": 1,
    "program": "fact-filterd",
    "machine": {"name": "pi4", "architecture": "aarch64", "emulated": False},
    "event_bytes": 864000,
    "events_per_second": 2500,
}


def _load(index, rate, **more):
    window = {"start_unix_s": START + 20 * index, "seconds": 10, "events": 10 * rate}
    spread = {"slowest": 0.9 * rate, "fastest": 1.1 * rate, "repeats": 5}
    return {"events_per_second": rate, **window, **spread, **more}


_LATENCY = {"p50": 380, "p90": 470, "p99": 910, "max": 2200}
FULL = LEAST | {
    "program": "fact-filter 0.1.0",
    "machine": {"name": "pi5", "architecture": "aarch64", "emulated": False, "cores": 4},
    "data": "made up",
    "model": {"digest": "ab" * 32, "trees": 64, "nodes": 9000, "layout": "lockstep"},
    "loads": {
        "idle": _load(0, 0),
        "chain": _load(1, 2500, cpu_cores=1, latency_us=_LATENCY),
        "stream": _load(2, 200, cpu_cores=0.5, lost=0, memory_mb=90, latency_us=_LATENCY),
        "flat_out": _load(3, 1000, cpu_cores=2, lost=0, memory_mb=110),
    },
    "stages_us": {"baseline": 100, "screening": 250, "forests": 50},
    "layouts": {"lockstep": {"row_us": 9, "rows_per_second": 2e5, "kilobytes": 80}},
}
#: What a meter reads during each load of FULL, and for 5 s before and after it.
WATTS = {"idle": 3.0, "chain": 5.0, "stream": 4.0, "flat_out": 8.0}


def watts_at(unix_s):
    return list(WATTS.values())[min(max(int((unix_s - START + 5) // 20), 0), 3)]


def changed(content, path, value):
    """A copy with the value at a dotted path replaced."""
    content = part = copy.deepcopy(content)
    *outer, last = path.split(".")
    for key in outer:
        part = part.setdefault(key, {})
    part[last] = value
    return content


def parsed(content):
    return Report.model_validate_json(json.dumps(content))


def saved(folder, content, name="a.json"):
    (folder / name).write_text(json.dumps(content))
    return folder / name
