"""A camera, a filter and a receiver on loopback ports of their own."""

import json
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import numpy as np
import zmq

from fact_data import open_events
from fact_filter.receiver import read_summaries

PATIENCE_S = 180


class Process(subprocess.Popen):
    def __init__(self, stem, command, **settings):
        self._out, self._log = stem.with_suffix(".json"), stem.with_suffix(".log")
        with self._out.open("w") as out, self._log.open("w") as log:
            super().__init__([*map(str, command), "--json"], stdout=out, stderr=log, **settings)

    @property
    def log(self):
        return self._log.read_text()

    def wait_until(self, condition):
        """It must hold while the process lives, or when it ends."""
        deadline = time.monotonic() + PATIENCE_S
        while self.poll() is None and time.monotonic() < deadline:
            if condition():
                return
            time.sleep(0.02)
        assert condition(), self.log

    def wait_for_log(self, text, times=1):
        self.wait_until(lambda: self.log.count(text) >= times)

    def figures(self, status=0):
        assert self.wait(PATIENCE_S) == status, self.log
        return json.loads(self._out.read_text())


class Site(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.out, self._started = folder, folder / "received", 0
        with socket.socket() as first, socket.socket() as second:
            for probe in first, second:
                probe.bind(("127.0.0.1", 0))
            self.camera, self.uplink = (
                f"tcp://127.0.0.1:{probe.getsockname()[1]}" for probe in (first, second)
            )

    def start(self, *command, **settings):
        self._started += 1
        process = Process(self.folder / f"process-{self._started}", command, **settings)
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def filter(self, command, *options, **settings):
        links = "--input", self.camera, "--output", self.uplink
        return self.start(*command, *links, *options, **settings)

    def python_daemon(self, model_file):
        """A command for `filter`."""
        own = "--state", self.folder / "state", "--status-port", 0
        return [sys.executable, "-m", "fact_filter", "run", model_file, *own]

    def replay(self, *options):
        command = sys.executable, "-m", "fact_filter", "replay", "--bind", self.camera
        return self.start(*command, "--rate", "max", *options)

    def receive(self, *options):
        command = sys.executable, "-m", "fact_filter", "receive", "--bind", self.uplink
        return self.start(*command, "--out", self.out, *options)

    def bind(self, kind, endpoint):
        """A socket with which a test plays the camera or the receiver itself."""
        context = zmq.Context()
        self.callback(context.destroy, linger=0)
        peer = context.socket(kind)
        self.callback(peer.close, linger=0)
        peer.rcvtimeo = peer.sndtimeo = 1000 * PATIENCE_S
        peer.bind(endpoint)
        return peer

    def summaries(self):
        table = read_summaries(self.out)
        order = np.argsort(table["sequence"], kind="stable")
        return {name: column[order] for name, column in table.items()}

    def kept_events(self):
        events = []
        for path in self.out.glob("*/events-*.fits"):
            with open_events(path) as file:
                events += file
        return sorted(events, key=lambda event: event.number)

    def run_records(self):
        paths = self.out.glob("*/run.json")
        return {path.parent.name: json.loads(path.read_text()) for path in paths}


def assert_same_bits(ours, theirs):
    assert ours.keys() == theirs.keys()
    for name, column in theirs.items():
        assert ours[name].tobytes() == column.tobytes(), name
