"""The receiver's socket: open to this machine alone, or to the holders of listed keys."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import zmq
import zmq.auth
from zmq.auth.thread import ThreadAuthenticator

from fact_data.binding import bind, monitor_events
from fact_data.errors import DataError
from fact_filter.uplink import endpoints
from fact_filter.uplink.items import MAX_FRAME_BYTES
from fact_filter.uplink.keys import RECEIVER, own_keys, require_keys

QUEUED_MESSAGES = 64  # for each filter
LAST_WORDS_MS = 2000
_NEWS = {
    zmq.EVENT_HANDSHAKE_SUCCEEDED: (logging.INFO, "a filter has connected"),
    zmq.EVENT_HANDSHAKE_FAILED_AUTH: (logging.WARNING, "refused a peer whose key is not listed"),
    zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL: (logging.WARNING, "refused a peer: do the keys match?"),
    zmq.EVENT_DISCONNECTED: (logging.INFO, "a peer has gone"),
}

log = logging.getLogger(__name__)


class Listener:
    def __init__(self, socket: zmq.Socket) -> None:
        self.socket = socket
        self.monitor = socket.get_monitor_socket(sum(_NEWS))
        self._told: set[int] = set()

    def log_news(self) -> None:
        """A peer that keeps failing is mentioned once, until one succeeds."""
        for event in monitor_events(self.monitor):
            if event == zmq.EVENT_HANDSHAKE_SUCCEEDED:
                self._told.clear()
            if event not in self._told:
                self._told.add(event)
                log.log(*_NEWS[zmq.Event(event)])


@contextmanager
def listen(endpoint: str, keys: Path | None) -> Iterator[Listener]:
    endpoint = endpoints.checked(endpoint)
    require_keys(endpoint, keys)
    with ExitStack() as stack:
        context = zmq.Context()
        stack.callback(context.destroy)
        socket = endpoints.new_socket(context, zmq.ROUTER, endpoint)
        socket.linger = LAST_WORDS_MS
        socket.maxmsgsize = MAX_FRAME_BYTES
        socket.rcvhwm = QUEUED_MESSAGES
        if keys:
            socket.curve_publickey, socket.curve_secretkey = own_keys(keys)
            socket.curve_server = True
            if (keys / f"{RECEIVER}.key").exists():
                raise DataError(f"{keys} holds a filter's keys; give the folder named {RECEIVER}")
            if not zmq.auth.load_certificates(keys):
                raise DataError(f"{keys} lists no filter's public key (NAME.key)")
            authenticator = ThreadAuthenticator(context)
            authenticator.start()
            stack.callback(authenticator.stop)
            authenticator.configure_curve(location=keys)
        listener = Listener(socket)
        stack.callback(socket.disable_monitor)
        with endpoints.naming(endpoint):
            bind(socket, endpoint)
        yield listener
