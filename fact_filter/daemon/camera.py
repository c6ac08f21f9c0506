"""The connection to the camera, which may push or publish."""

import logging
import math
import time
from typing import Any

import zmq

from fact_data import wire
from fact_data.camera import N_CELLS
from fact_filter.daemon import _frames
from fact_filter.uplink.endpoints import Connection, new_socket

WAIT_MS = 100
# Between runs silence is normal, so a fresh connection is tried less often.
IDLE_PATIENCE = 6
# libzmq gives a connection up for good after a protocol error, such as an oversized frame.
# It shows only in that no new attempt follows.
GIVEN_UP_AFTER_S = 1.0
_EVENTS = zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED | zmq.EVENT_CONNECT_RETRIED

log = logging.getLogger(__name__)


class Camera:
    def __init__(self, endpoint: str, queue_bytes: int, timeout_s: float) -> None:
        self._context, self._endpoint = zmq.Context(), endpoint
        self._queue_bytes, self._timeout_s = queue_bytes, timeout_s
        self._kind = zmq.PULL
        self._connection = Connection(endpoint, self._make_socket, _EVENTS)
        self._heard = True
        self._last_sign = time.monotonic()  # of life: a message, or a change of the connection

    def _make_socket(self) -> zmq.Socket:
        self.connected = False
        self._refused = False  # the last attempt ended in the handshake
        self._down_since = math.inf
        socket = new_socket(self._context, self._kind, self._endpoint)
        socket.maxmsgsize = wire.MAX_FRAME_BYTES
        # ZeroMQ counts messages, and stalls if the limit changes in use: so allow for the largest.
        socket.rcvhwm = max(self._queue_bytes // wire.event_bytes(N_CELLS), 1)
        socket.rcvtimeo = WAIT_MS
        if self._kind == zmq.SUB:
            socket.subscribe(b"")
        self._underlying = socket.underlying
        return socket

    def receive(self) -> list[Any] | None:
        """The frames of the next message, uncopied; None if there is none for a moment."""
        if frames := _frames.receive(self._underlying):
            self._heard = True
        return frames

    @property
    def absent_s(self) -> float:
        return 0 if self.connected else time.monotonic() - self._last_sign

    def tend(self, idle: bool, in_run: bool) -> None:
        """Follow the connection. It is replaced only when `idle`, with nothing in its queue."""
        connection, now = self._connection, time.monotonic()
        for event in connection.events():
            self._note(event, now)
        if self._heard:
            self._heard, self._last_sign = False, now
        if not idle or connection.socket.poll(0):
            return
        patience_s = self._timeout_s * (1 if in_run else IDLE_PATIENCE)
        may_freeze = self.connected and self._endpoint.startswith("tcp")
        frozen = may_freeze and now - self._last_sign > patience_s
        if self._refused:
            # ZeroMQ lets a socket shake hands only with its own pattern, so try the other.
            self._kind = zmq.SUB if self._kind == zmq.PULL else zmq.PULL
        elif now - self._down_since > GIVEN_UP_AFTER_S:
            log.warning("camera %s broke the protocol, or sent too large a frame", self._endpoint)
        elif frozen:
            log.info("camera %s is silent; connecting again", self._endpoint)
            self._last_sign = now
        else:
            return
        connection.reopen()

    def _note(self, event: int, now: float) -> None:
        was_connected, self.connected = self.connected, event == zmq.EVENT_HANDSHAKE_SUCCEEDED
        self._down_since = now if event == zmq.EVENT_DISCONNECTED else math.inf
        if event != zmq.EVENT_CONNECT_RETRIED:
            self._refused = not (self.connected or was_connected)
        if self.connected != was_connected:
            state = "is connected" if self.connected else "has disconnected"
            log.info("the camera at %s %s", self._endpoint, state)
            self._last_sign = now

    def close(self) -> None:
        self._connection.close()
