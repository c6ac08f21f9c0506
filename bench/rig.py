"""Real processes, and a link that can be cut: for bench/daemon.py, bench/faults.py and tests."""

import json
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

PATIENCE_S = 120
T = TypeVar("T")


def wait_for(condition: Callable[[], T | None], patience_s: float = PATIENCE_S) -> T:
    """The condition's first true value. A daemon that does not answer yet is no error."""
    deadline = time.monotonic() + patience_s
    while time.monotonic() < deadline:
        with suppress(ConnectionError):
            if value := condition():
                return value
        time.sleep(0.05)
    raise TimeoutError(f"not so after {patience_s} s: line {condition.__code__.co_firstlineno}")


def free_endpoint() -> str:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


class Command:
    """`fact-filter NAME ... --json` as a process that can be killed and started again."""

    def __init__(self, folder: Path, name: str, *arguments: object) -> None:
        self.argv = [sys.executable, "-m", "fact_filter", name, "--json", *map(str, arguments)]
        stem = f"{name}-{time.monotonic_ns()}"
        self._out, self._log = folder / f"{stem}.json", folder / f"{stem}.log"
        self.start()

    def start(self) -> None:
        with self._out.open("wb") as out, self._log.open("ab") as log:
            self.process = subprocess.Popen(self.argv, stdout=out, stderr=log)

    @property
    def log(self) -> str:
        return self._log.read_text()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def figures(self, patience_s: float = PATIENCE_S) -> dict[str, Any]:
        """Wait for the end, which must be a good one."""
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(patience_s)
        if self.process.returncode != 0:
            raise ChildProcessError(f"status {self.process.returncode}:\n{self.log[-3000:]}")
        return json.loads(self._out.read_text())

    def stop(self) -> dict[str, Any]:
        self.process.terminate()
        return self.figures()


class Relay:
    """Passes TCP on to a loopback endpoint, until it is cut or frozen."""

    def __init__(self, target: str) -> None:
        self._target = ("127.0.0.1", int(target.rpartition(":")[2]))
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.endpoint = f"tcp://127.0.0.1:{self._listener.getsockname()[1]}"
        self._sockets: list[socket.socket] = []
        self._frozen: set[socket.socket] = set()
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self) -> None:
        """Break the connections of the moment, with whatever is on its way."""
        while self._sockets:
            end = self._sockets.pop()
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
            end.close()

    def freeze(self) -> None:
        """Leave the connections of the moment open but dead, as a peer without power does."""
        self._frozen |= set(self._sockets)

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()

    def _accept(self) -> None:
        with suppress(OSError):
            while near := self._listener.accept()[0]:
                try:
                    far = socket.create_connection(self._target)
                except OSError:
                    near.close()
                    continue
                self._sockets += near, far
                for ends in (near, far), (far, near):
                    threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            while (data := source.recv(1 << 20)) and source not in self._frozen:
                sink.sendall(data)
        if source not in self._frozen:
            with suppress(OSError):
                sink.shutdown(socket.SHUT_RDWR)
