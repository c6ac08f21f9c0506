"""Tell systemd that we are ready, and still alive: the protocol of sd_notify(3)."""

import os
import socket
from contextlib import suppress


def notify(state: str) -> None:
    """Does nothing unless systemd started us with Type=notify."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender, suppress(OSError):
            path = "\0" + address[1:] if address.startswith("@") else address
            sender.sendto(state.encode(), socket.MSG_DONTWAIT, path)
