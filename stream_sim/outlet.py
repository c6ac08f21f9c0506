"""The camera's socket. It repeats the run's start message to every new connection."""

import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any

import zmq

from fact_data import wire
from fact_data.binding import bind, monitor_events

QUEUE_BYTES = 200_000_000
SHORT_QUEUE = 16
IPC_BUFFER_BYTES = 1_000_000
WAIT_MS = 50
LINGER_MS = 2000
HANDSHAKE_S = 1.0
STOP_GRACE_S = 5.0
# When an ipc peer closes, libzmq discards what a full reader has not yet read from the kernel.
IPC_GRACE_MS = 2000


class Outlet:
    def __init__(
        self,
        endpoint: str,
        n_samples: int | None,
        publish: bool = False,
        check_peer: Callable[[], None] = lambda: None,
    ) -> None:
        """`n_samples` sizes the queue of a camera that cannot wait. One that can needs little.

        A new connection is sent nothing until `check_peer` has returned without an error.
        """
        self._check_peer, self._unchecked = check_peer, False
        self._context, self._endpoint, self._publish = zmq.Context(), endpoint, publish
        self._socket = socket = self._context.socket(zmq.XPUB if publish else zmq.PUSH)
        socket.ipv6 = "[" in endpoint
        socket.maxmsgsize = 1024
        if endpoint.startswith("ipc://"):
            # Unlike TCP's, this buffer does not grow by itself, and holds a quarter of an event.
            socket.sndbuf = IPC_BUFFER_BYTES
        if publish:
            socket.xpub_verbose = 1  # tell of every subscriber
            socket.xpub_nodrop = 1  # refuse, so that we can count what we drop
        # ZeroMQ counts messages, and stalls if the limit changes in use.
        socket.sndhwm = QUEUE_BYTES // wire.event_bytes(n_samples) if n_samples else SHORT_QUEUE
        self._monitor = socket.get_monitor_socket(zmq.EVENT_ACCEPTED | zmq.EVENT_DISCONNECTED)
        self._peers = 0
        self._subscribed = False
        self._settled_at: float | None = None
        self._end_sent: zmq.MessageTracker | None = None
        self._current: list[list[Any]] = []  # the run's start message, and in time its end
        self._owed: deque[list[Any]] = deque()  # what must go before the next event
        try:
            bind(socket, endpoint)
        except (zmq.ZMQError, OSError):
            self.close()
            raise

    def announce(self, start: list[Any]) -> None:
        # Of a run that nobody took, only the end is still of use.
        self._owed = deque([*list(self._owed)[-1:], start])
        self._current = [start]

    def conclude(self, end: list[Any]) -> None:
        self._owed.append(end)
        self._current[1:] = [end]

    def send(self, frames: list[Any] | None, stop: threading.Event, patience_s: float) -> bool:
        """Send what is owed, and then the frames. False if they were not taken in time."""
        deadline = time.monotonic() + patience_s
        while True:
            self._follow_connections()
            while self._owed and self._offer(self._owed[0]):
                self._owed.popleft()
            if not self._owed and (frames is None or self._offer(frames)):
                return True
            if stop.is_set() or time.monotonic() >= deadline:
                return False
            if self._peers and not self._publish:
                sources = (self._monitor, zmq.POLLIN), (self._socket, zmq.POLLOUT)
                zmq.zmq_poll(list(sources), WAIT_MS)
            else:  # a publisher always claims to be writable
                self._monitor.poll(1 if self._peers else WAIT_MS)

    def flush(self, stop: threading.Event, patience_s: float) -> bool:
        return self.send(None, stop, patience_s)

    def finish(self, stop: threading.Event, patience_s: float) -> bool:
        """Wait until the end message has left; after `stop`, only briefly and for a live filter."""
        deadline = time.monotonic() + patience_s
        while self._owed or (self._end_sent and not self._end_sent.done):
            if stop.is_set():
                deadline = min(deadline, time.monotonic() + (STOP_GRACE_S if self._peers else 0))
            if time.monotonic() > deadline:
                return False
            time.sleep(0.005)
            if self._owed:
                self.flush(stop, 0)
        if self._endpoint.startswith("ipc://"):
            self._monitor.poll(IPC_GRACE_MS)  # a filter that runs `--once` hangs up at once
        return True

    def _offer(self, frames: list[Any]) -> bool:
        if not self._peers or (self._publish and not self._subscribed):
            return False
        is_end = wire.PREFIX.unpack_from(frames[0])[2] == wire.Kind.END
        last = zmq.Frame(frames[-1], track=is_end, copy=False)
        try:
            for frame in frames[:-1]:
                self._socket.send(frame, zmq.NOBLOCK | zmq.SNDMORE, copy=False)
            self._socket.send(last, zmq.NOBLOCK, copy=False)
        except zmq.Again:
            return False
        if is_end:
            self._end_sent = last.tracker
        return True

    def _follow_connections(self) -> None:
        for event in monitor_events(self._monitor):
            accepted = event == zmq.EVENT_ACCEPTED
            self._peers += 1 if accepted else -1
            self._unchecked |= accepted
            self._subscribed &= self._peers > 0
            if not self._publish:
                self._repeat_start()
                self._settled_at = time.monotonic() + HANDSHAKE_S if self._peers > 1 else None
        if self._unchecked:
            self._check_peer()
            self._unchecked = False
        if self._settled_at and time.monotonic() > self._settled_at:
            # PUSH deals its messages out in turn, also to a dead peer that has not timed out yet.
            self._owed = deque([self._current[0]] * self._peers + self._current[1:])
            self._settled_at = None
        while self._publish and self._socket.poll(0):
            if self._socket.recv_multipart()[0].startswith(b"\1"):
                self._subscribed = True
                self._repeat_start()

    def _repeat_start(self) -> None:
        self._owed = deque(self._current)

    def close(self) -> None:
        self._socket.disable_monitor()
        self._context.destroy(LINGER_MS)
