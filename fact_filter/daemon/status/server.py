"""Serve the status page, its JSON and the metrics, on loopback only."""

import gzip
import json
import logging
import math
import socketserver
import threading
import time
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from importlib.resources import files
from pathlib import Path
from typing import Any

from fact_data import camera
from fact_filter.daemon.blocks import Kept
from fact_filter.daemon.status.client import ADDRESS_FILE
from fact_filter.daemon.status.monitor import Monitor

MAX_CONNECTIONS = 16  # each takes a thread; any more are closed at once
_FILES = {
    "/": ("page.html", "text/html; charset=utf-8"),
    **{
        f"/{name}": (name, "text/javascript; charset=utf-8")
        for name in ("page.js", "pictures.js", "text.js")
    },
    "/page.css": ("page.css", "text/css; charset=utf-8"),
}
_SHOWN = ["event_num", "time_ns", "score", "reasons", "size", "gamma_energy_prediction"]
_SHOWN += ["source_position_x", "source_position_y", "source_x_prediction", "source_y_prediction"]

log = logging.getLogger(__name__)


def _picture(kept: Kept) -> dict[str, Any]:
    assert kept.charge_pe is not None and kept.selected is not None
    facts = {name: kept.summary[name].item() for name in _SHOWN}
    return {name: value if math.isfinite(value) else None for name, value in facts.items()} | {
        "charge_pe": kept.charge_pe.astype(float).round(1).tolist(),
        "selected": kept.selected.nonzero()[0].tolist(),
    }


class _Handler(BaseHTTPRequestHandler):
    server: "_Server"
    timeout = 10

    def handle(self) -> None:
        with suppress(ConnectionError):  # the client has hung up
            super().handle()

    def do_GET(self) -> None:
        monitor, (path, _, query) = self.server.monitor, self.path.partition("?")
        # A foreign name means that some web page has pointed its own domain at this machine.
        host = self.headers.get("Host", "localhost").rsplit(":", 1)[0]
        if host not in ("127.0.0.1", "localhost", "[::1]"):
            self.send_error(HTTPStatus.FORBIDDEN, "Ask for localhost or 127.0.0.1")
        elif path in _FILES:
            name, kind = _FILES[path]
            self._send(files(__package__).joinpath(name).read_bytes(), kind)
        elif path == "/status.json":
            status = monitor.snapshot() | self.server.identity
            if query == "brief":  # by morning this is nine tenths of it, and it seldom changes
                del status["cut_history"]
            self._send_json(status)
        elif path == "/events.json":
            self._send_json([_picture(kept) for kept in list(monitor.kept)])
        elif path == "/camera.json":
            x_mm, y_mm = (x.astype(float).round(1).tolist() for x in (camera.X_MM, camera.Y_MM))
            sizes = {"pitch_mm": camera.PITCH_MM, "pixels_per_board": camera.PIXELS_PER_BOARD}
            self._send_json({"x_mm": x_mm, "y_mm": y_mm, **sizes})
        elif path == "/metrics":
            self._send_metrics()
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def _send_metrics(self) -> None:
        try:
            from fact_filter.daemon.status.metrics import render
        except ImportError:
            self.send_error(HTTPStatus.NOT_IMPLEMENTED, "Install prometheus-client for metrics")
            return
        text = render(self.server.monitor.snapshot())
        self._send(text, "text/plain; version=0.0.4; charset=utf-8")

    def _send_json(self, value: Any) -> None:
        self._send(json.dumps(value).encode(), "application/json")

    def _send(self, body: bytes, kind: str) -> None:
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", kind)
        if "gzip" in self.headers.get("Accept-Encoding", ""):  # the reader may share the thin link
            self.send_header("Content-Encoding", "gzip")
            body = gzip.compress(body, 1)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Security-Policy", "default-src 'self'; img-src data:")
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        log.debug(format, *args)


# Not HTTPServer, which looks its own name up and so may hang at a site whose link is down.
class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = MAX_CONNECTIONS

    def __init__(self, port: int, monitor: Monitor, state_folder: Path) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.monitor = monitor
        self.identity = {"state": str(state_folder.resolve()), "started_s": time.time()}
        self._served: set[Any] = set()

    def verify_request(self, request: Any, client_address: Any) -> bool:
        self._served.add(request)
        return len(self._served) <= MAX_CONNECTIONS

    def shutdown_request(self, request: Any) -> None:
        self._served.discard(request)
        super().shutdown_request(request)


class StatusServer:
    """Its address is left in the state folder, for `fact-filter status`."""

    def __init__(self, monitor: Monitor, port: int, state_folder: Path) -> None:
        try:
            self._server = _Server(port, monitor, state_folder)
        except OSError as error:
            log.warning("status port %d: %s; taking a free one", port, error.strerror)
            self._server = _Server(0, monitor, state_folder)
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}/"
        self._address_file = state_folder / ADDRESS_FILE
        with suppress(OSError):  # a full disk is no reason not to filter
            self._address_file.write_text(self.url + "\n")
        threading.Thread(target=self._server.serve_forever, name="status", daemon=True).start()

    def close(self) -> None:
        self._address_file.unlink(missing_ok=True)
