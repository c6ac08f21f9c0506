"""Run a function in a process of its own, so that a crash, a hang or a leak ends only that."""

import contextlib
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

import psutil
from threadpoolctl import threadpool_limits

from fact_filter.tuning.trials import FAILED, OK, OUT_OF_MEMORY, TIMEOUT

POLL_SECONDS = 0.1
# A server that has done the slow imports once forks each process, in milliseconds.
_CONTEXT = multiprocessing.get_context("forkserver")


@dataclass(frozen=True)
class Allowance:
    """What one trial may use, with the processes that it starts."""

    seconds: float
    megabytes: float


@dataclass(frozen=True)
class Ending:
    """`value` is the function's result if the status is OK, and otherwise says what happened."""

    status: str
    value: Any
    cpu_seconds: float


def memory_share(processes: int) -> float:
    """Megabytes for each of so many processes, with as much left for everything else."""
    return round(psutil.virtual_memory().total / 1e6 / (processes + 1))


def warm_up(*modules: str) -> None:
    """Have these imported before the first fork, while the caller gets on with its own work."""
    from multiprocessing import forkserver

    # Each process runs the top of the main script again: ours, or that of a Ray worker.
    mains = [name for name in ("fact_filter.cli.main", "ray") if name in sys.modules]
    _CONTEXT.set_forkserver_preload([__name__, *mains, *modules])
    forkserver.ensure_running()


def _family(pid: int) -> list[psutil.Process]:
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        return [*process.children(recursive=True), process]
    return []


def _kill(pid: int) -> None:
    for process in _family(pid):
        with contextlib.suppress(psutil.Error):
            process.kill()


def _usage(pid: int) -> tuple[float, float]:
    """Megabytes resident, and CPU seconds used."""
    megabytes = seconds = 0.0
    for process in _family(pid):
        with contextlib.suppress(psutil.Error):
            megabytes += process.memory_info().rss / 1e6
            seconds += sum(process.cpu_times()[:4])
    return megabytes, seconds


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        _kill(os.getpid())


def _child(pipe: Connection, function: Callable[..., Any], arguments: tuple) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends us, and records no failure
    threading.Thread(target=_die_with_parent, daemon=True).start()
    try:
        with threadpool_limits(1):
            status, value = OK, function(*arguments)
    except MemoryError:
        status, value = OUT_OF_MEMORY, "an allocation failed"
    except Exception as error:
        status, value = FAILED, str(error) or type(error).__name__
    children = os.times()
    used = time.process_time() + children.children_user + children.children_system
    pipe.send(Ending(status, value, used))


def isolated(
    function: Callable[..., Any],
    arguments: tuple,
    allowance: Allowance,
    abandon: threading.Event | None = None,
) -> Ending:
    """Call the function and wait for its end, or until `abandon` is set."""
    receiver, sender = _CONTEXT.Pipe(duplex=False)
    process = _CONTEXT.Process(target=_child, args=(sender, function, arguments))
    with receiver:
        with sender:
            process.start()
        pid, deadline, used = process.pid or -1, time.monotonic() + allowance.seconds, 0.0
        try:
            while not receiver.poll(POLL_SECONDS):
                megabytes, used = _usage(pid)
                if megabytes > allowance.megabytes:
                    return Ending(OUT_OF_MEMORY, f"it took over {allowance.megabytes:g} MB", used)
                if time.monotonic() > deadline or (abandon and abandon.is_set()):
                    return Ending(TIMEOUT, f"it took over {allowance.seconds:g} s", used)
            return receiver.recv()
        except (EOFError, OSError):
            process.join()
            code = process.exitcode or 0
            cause = signal.strsignal(-code) if code < 0 else f"exit code {code}"
            return Ending(FAILED, f"its process died: {cause}", used)
        finally:
            if process.is_alive():
                _kill(pid)
            process.join()
