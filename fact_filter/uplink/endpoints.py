"""ZeroMQ addresses, and a connection that can be made anew."""

import ipaddress
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import zmq

from fact_data.binding import monitor_events

_TCP = re.compile(r"tcp://([^;/\s]+):(\d{1,5})")


def checked(endpoint: str) -> str:
    """The endpoint as libzmq wants it, which cannot bind to the name `localhost`."""
    match = _TCP.fullmatch(endpoint)
    if not (match and 0 < int(match[2]) < 2**16) and not re.fullmatch("ipc://.+", endpoint):
        raise ValueError(f"{endpoint!r} is not an endpoint: write tcp://HOST:PORT or ipc://PATH")
    return endpoint.replace("tcp://localhost:", "tcp://127.0.0.1:")


def is_local(endpoint: str) -> bool:
    """Whether only this machine can be at the other end."""
    match = _TCP.fullmatch(checked(endpoint))
    try:
        return not match or ipaddress.ip_address(match[1].strip("[]")).is_loopback
    except ValueError:
        return False


@contextmanager
def naming(endpoint: str) -> Iterator[None]:
    """Turn a failure to bind or connect into an OSError that names the endpoint."""
    try:
        yield
    except zmq.ZMQError as error:
        raise OSError(f"cannot use {endpoint}: {zmq.strerror(error.errno or 0)}") from None


def new_socket(context: zmq.Context, kind: int, endpoint: str) -> zmq.Socket:
    """A socket that notices a peer without power within a minute, and never delays the exit.

    ZeroMQ's own heartbeats are no use here: they queue behind a large message on a thin link.
    """
    socket = context.socket(kind)
    socket.linger = 0
    socket.ipv6 = "[" in endpoint
    socket.tcp_keepalive = 1
    socket.tcp_keepalive_idle = 20
    socket.tcp_keepalive_intvl = 10
    socket.tcp_keepalive_cnt = 4
    return socket


class Connection:
    """A connecting socket, with a monitor of the events in `mask`."""

    def __init__(self, endpoint: str, make_socket: Callable[[], zmq.Socket], mask: int) -> None:
        self.endpoint, self._make_socket, self._mask = endpoint, make_socket, mask
        self._open()

    def _open(self) -> None:
        self.socket = self._make_socket()
        self.monitor = self.socket.get_monitor_socket(
            self._mask,
            # File descriptors, of which pyzmq makes the default name, are soon used again.
            f"inproc://monitor-{id(self)}-{time.monotonic_ns()}",
        )
        with naming(self.endpoint):
            self.socket.connect(self.endpoint)

    def events(self) -> Iterator[int]:
        return monitor_events(self.monitor)

    def reopen(self) -> None:
        """Start afresh. Whatever is queued in the socket is discarded."""
        self.close()
        self._open()

    def close(self) -> None:
        self.socket.disable_monitor()
        self.monitor.close(linger=0)
        self.socket.close()
