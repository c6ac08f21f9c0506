"""The three commands as processes, and a camera and a receiver that a test drives by hand."""

import json
import shutil
import tempfile
from contextlib import ExitStack

import zmq

import fact_data
from bench.rig import Command, wait_for
from fact_filter.link.items import Envelope, Kind
from fact_filter.status.client import read_status
from tests.models import small_model

PATIENCE_MS = 120_000


class Site(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.state, self.out = folder, folder / "state", folder / "out"
        self.model = folder / "model"
        small_model().save(self.model)
        sockets = tempfile.mkdtemp()  # a short path, as ipc needs
        self.callback(shutil.rmtree, sockets)
        self.input, self.output = f"ipc://{sockets}/camera", f"ipc://{sockets}/uplink"
        self._context, self._sockets = zmq.Context(), []
        self.callback(self._context.destroy, 0)

    def start(self, name, *arguments):
        command = Command(self.folder, name, *arguments)
        self.callback(command.kill)
        return command

    def replay(self, *options):
        return self.start("replay", "--bind", self.input, *options)

    def daemon(self, *options):
        links = "--input", self.input, "--output", self.output, "--state", self.state
        return self.start("run", self.model, *links, "--status-port", 0, *options)

    def receiver(self, *options):
        return self.start("receive", "--bind", self.output, "--out", self.out, *options)

    def bind(self, kind, endpoint):
        socket = self._context.socket(kind)
        socket.sndtimeo = socket.rcvtimeo = PATIENCE_MS
        socket.bind(endpoint)
        self._sockets.append(socket)
        return socket

    def camera(self):
        """A function that sends messages."""
        socket = self.bind(zmq.PUSH, self.input)
        return lambda messages: [socket.send_multipart(frames) for frames in messages]

    def arrivals(self):
        """Play the receiver: yield each item's kind and payload, and confirm it."""
        socket = self.bind(zmq.ROUTER, self.output)
        while True:
            peer, head, _, payload = socket.recv_multipart()
            envelope = Envelope.unpack(head)
            socket.send_multipart([peer, envelope._replace(kind=Kind.CONFIRM).pack()])
            yield envelope.kind, payload
            if envelope.kind == Kind.END:
                return

    def status_when(self, condition):
        return wait_for(lambda: condition(status := read_status(self.state)) and status)

    def stored_events(self):
        paths = sorted(self.out.glob("*/events-*.fits"))
        return [event for path in paths for event in fact_data.open_events(path)]

    def records(self):
        return [json.loads(path.read_text()) for path in sorted(self.out.glob("2*/run.json"))]
