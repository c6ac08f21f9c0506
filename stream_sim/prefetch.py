"""Make or read events on a thread of their own, ahead of their time."""

import queue
import threading
import time
from collections.abc import Iterator
from typing import Any, Self

from fact_data import Event


class Prefetch:
    """Iterates over `events`. An error in them is raised where its event would have come."""

    def __init__(self, events: Iterator[Event], ahead: int) -> None:
        self._queue: queue.Queue[Event | Exception | None] = queue.Queue(ahead)
        self._abandoned = False
        self._thread = threading.Thread(target=self._fill, args=(events,), daemon=True)

    def _fill(self, events: Iterator[Event]) -> None:
        try:
            for event in events:
                self._queue.put(event)
                if self._abandoned:
                    return
            self._queue.put(None)
        except Exception as error:
            self._queue.put(error)

    def wait_until_ahead(self, stop: threading.Event) -> None:
        while self._thread.is_alive() and not self._queue.full() and not stop.is_set():
            time.sleep(0.005)

    def __iter__(self) -> Iterator[Event]:
        while (event := self._queue.get()) is not None:
            if isinstance(event, Exception):
                raise event
            yield event

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: Any) -> None:
        self._abandoned = True
        while not self._queue.empty():
            self._queue.get()
        self._thread.join()
