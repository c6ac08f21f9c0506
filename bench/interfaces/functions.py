"""The main public functions. Each case prepares its input, and returns the call to time.

python -m bench.interfaces.functions NAME SIZE
"""

import sys
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from itertools import repeat
from pathlib import Path

from bench.interfaces import inputs
from fact_data import open_events, write_events
from fact_data.tables import iter_table, read_table, write_table
from fact_filter.model import CompiledModel, Model
from fact_filter.model.predict import predict
from fact_filter.receiver import iter_images, read_summaries

Work = Callable[[], object]


def _open_events(events: int) -> Work:
    path = inputs.raw(events)
    return lambda: deque(open_events(path), 0)


def _write_events(events: int) -> Work:
    file = open_events(inputs.raw(10))
    run, event = file.run, next(iter(file))
    return lambda: write_events("out.fits", run, repeat(event, events), overwrite=True)


def _reading(read: Callable[[Path], object], suffix: str) -> Callable[[int], Work]:
    def prepare(rows: int) -> Work:
        path = inputs.table(rows, suffix=suffix)
        return lambda: read(path)

    return prepare


def _writing(suffix: str) -> Callable[[int], Work]:
    def prepare(rows: int) -> Work:
        table = read_table(inputs.table(rows))
        return lambda: write_table(f"out.{suffix}", table, overwrite=True)

    return prepare


def _of_received(read: Callable[[Path], object]) -> Callable[[int], Work]:
    return lambda runs: partial(read, inputs.received(runs))


def _load_model(times: int) -> Work:
    path = inputs.model()
    return lambda: [CompiledModel(Model.load(path), "auto").model.digest for _ in range(times)]


def _predict(rows: int) -> Work:
    compiled = CompiledModel(Model.load(inputs.model()), "auto")
    table = read_table(inputs.table(rows))
    return lambda: predict(compiled, table)


# The unit, the small and the large size, and how to prepare.
FUNCTIONS: dict[str, tuple[str, tuple[int, ...], Callable[[int], Work]]] = {
    "open_events": ("events", (10, 2000), _open_events),
    "write_events": ("events", (10, 2000), _write_events),
    "read_table, HDF5": ("rows", (1000, 10**7), _reading(read_table, "h5")),
    "iter_table, HDF5": ("rows", (1000, 10**7), _reading(lambda p: deque(iter_table(p), 0), "h5")),
    "read_table, CSV": ("rows", (1000, 10**6), _reading(read_table, "csv")),
    "write_table, HDF5": ("rows", (1000, 10**7), _writing("h5")),
    "write_table, CSV": ("rows", (1000, 10**6), _writing("csv")),
    "read_summaries": ("runs", (1, 100), _of_received(read_summaries)),
    "iter_images": ("runs", (1, 100), _of_received(lambda path: deque(iter_images(path), 0))),
    "Model.load, CompiledModel": ("model", (1,), _load_model),
    "predict()": ("rows", (1000, 10**7), _predict),
}

if __name__ == "__main__":
    work = FUNCTIONS[sys.argv[1]][2](int(sys.argv[2]))
    start, cpu_start = time.perf_counter(), time.process_time()
    work()
    print(time.perf_counter() - start, time.process_time() - cpu_start)
