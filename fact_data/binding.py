"""Bind a ZeroMQ socket without harming what is at its path, and follow its connections."""

import errno
import socket
import stat
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import cast

import zmq


def bind(bound: zmq.Socket, endpoint: str) -> None:
    """libzmq deletes whatever has an ipc path. We let it only if that is a socket nobody serves."""
    if endpoint.startswith("ipc://"):
        _check_path(endpoint, endpoint.removeprefix("ipc://"))
    bound.bind(endpoint)


def _check_path(endpoint: str, path: str) -> None:
    # Even for an abstract name, which begins with @, libzmq deletes the file of that name.
    try:
        mode = Path(path).lstat().st_mode
    except OSError:
        return
    if not stat.S_ISSOCK(mode):
        raise FileExistsError(f"cannot use {endpoint}: {path} exists, and is not a socket")
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        if probe.connect_ex(path) not in (errno.ECONNREFUSED, errno.ENOENT):
            raise FileExistsError(f"cannot use {endpoint}: another process is serving it")


def monitor_events(monitor: zmq.Socket) -> Iterator[int]:
    """Those that are waiting. pyzmq's own reader would load all of asyncio, which takes 2 MB."""
    while cast(int, monitor.events) & zmq.POLLIN:
        yield int.from_bytes(monitor.recv_multipart()[0][:2], sys.byteorder)
