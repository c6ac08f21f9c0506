"""Reloading, watching and supervising a daemon that runs as a real process."""

import json
import signal
import socket
import subprocess
import sys
from dataclasses import replace
from http.client import HTTPConnection
from importlib.metadata import packages_distributions
from urllib.parse import urlsplit

import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from bench.waiting import wait_for
from fact_data.source_track import write_track
from fact_filter.model import SourceCuts
from fact_filter.receiver import iter_summaries
from fact_filter.uplink.items import Kind
from tests.fact_filter.daemon.stream import (
    SOURCE_MM,
    Outcome,
    a_run,
    gammas,
    in_time,
    messages,
    selection,
    some_events,
)
from tests.models import small_model


def fetch(status, path, **headers):
    connection = HTTPConnection(urlsplit(status["url"]).netloc, timeout=60)
    connection.request("GET", path, headers=headers)
    response = connection.getresponse()
    return response.status, response.read().decode()


def metrics(status):
    families = text_string_to_metric_families(fetch(status, "/metrics")[1])
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def test_sighup_swaps_the_cut_and_refuses_a_bad_model(site):
    settings = site.folder / "settings.toml"
    settings.write_text("threshold = 1\nsample_prescale = 0")
    start, *events, end = messages(some_events(9))
    receiver, send = site.receiver("--once"), site.camera()
    daemon = site.daemon("--once", "--settings", settings)
    send([start, *events[:3]])
    site.status_when(lambda status: status["received"] == 3)

    settings.write_text("threshold = 0")
    daemon.process.send_signal(signal.SIGHUP)
    wait_for(lambda: "reloaded" in daemon.log)
    send(events[3:6])
    site.model.write_bytes(site.model.read_bytes()[:1000])
    daemon.process.send_signal(signal.SIGHUP)
    assert (
        "not a usable model"
        in site.status_when(lambda s: s["alarms"].get("reload"))["alarms"]["reload"]
    )
    send([*events[6:], end])

    assert daemon.figures()["forwarded"] == receiver.figures()["events"] == 6
    files = [
        (attributes["threshold"], len(rows["keep"]))
        for attributes, rows in iter_summaries(site.out)
    ]
    assert files == [(1, 3), (0, 6)]
    models = [configuration["model"] for configuration in site.records()[0]["configurations"]]
    assert set(models) == {small_model().digest.hex()}


def test_status_metrics_and_systemd(site, cli, monkeypatch):
    systemd = site.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    systemd.bind(address := site.input.removeprefix("ipc://") + "-notify")
    systemd.settimeout(120)
    monkeypatch.setenv("NOTIFY_SOCKET", address)
    busy = site.enter_context(socket.create_server(("127.0.0.1", 0)))
    assert "no daemon is running" in cli.error("status")
    links = "--input", site.input, "--output", site.output
    options = "--status-port", busy.getsockname()[1], "--threshold", 0, "--timeout-s", 0.2
    daemon = site.start("run", site.model, *links, *options, "--backlog-s", 0.5)
    assert [systemd.recv(100), systemd.recv(100)] == [b"READY=1", b"WATCHDOG=1"]
    assert "another process is using" in cli.error("run", site.model, *links)

    (site.state,) = (site.folder / "home" / "fact-filter").iterdir()
    site.camera()([*messages(some_events(3)), [b"noise"]])
    expected = {"silence", "uplink", "backlog", "invalid"}
    status = site.status_when(lambda status: status["alarms"].keys() == expected)
    shown = cli.run("status", "--check")
    assert shown.returncode == 3 and "ALARM uplink" in shown.stdout
    values = metrics(status)
    assert values["fact_filter_received_events_total",] == 4
    assert values["fact_filter_pending_events",] == 3
    assert (values["fact_filter_alarm", "uplink"], values["fact_filter_alarm", "lost"]) == (1, 0)
    pictures = json.loads(fetch(status, "/events.json")[1])
    assert [picture["event_num"] for picture in pictures] == [3, 2, 1]
    assert fetch(status, "/status.json", Host="elsewhere.invalid")[0] == 403
    assert fetch(status, "/server.py")[0] == 404
    assert daemon.stop()["pending"] == 3


def test_a_flare_alert_overtakes_the_backlog(site):
    """A gamma every second, from where the settings put the source."""
    model = replace(small_model(), on_source=SourceCuts(0.0, 25.0, 1e-3))
    model.save(site.model, overwrite=True)
    write_track(site.folder / "track.csv", [[0, *SOURCE_MM]])
    events = in_time(gammas(160), step_ns=10**9)
    run = a_run(source_track=[[0, *SOURCE_MM]])
    on = (Outcome(messages(events, run), selection(model)).rows["region"] == 0).sum()

    options = "--source-track", site.folder / "track.csv", "--steady-rate-per-hour", 30
    daemon = site.daemon("--once", "--sample-prescale", 0, *options)
    *flaring, end = messages(events)  # the alarm ends with the run
    (send := site.camera())(flaring)
    status = site.status_when(lambda status: status["on"] == on and "flare" in status["alarms"])
    assert "Crab is flaring" in status["alarms"]["flare"]
    assert metrics(status)["fact_filter_flare_alerts_total",] == 1

    send([end])
    (kind, payload), *rest = site.arrivals()
    assert kind == Kind.ALERT and json.loads(payload)["excess_per_hour"] > 300
    assert sum(kind == Kind.EVENT for kind, _ in rest) == on
    assert daemon.figures()["flare_alerts"] == 1


def test_the_daemon_needs_only_numpy_and_pyzmq(site):
    allowed = {"numpy", "zmq", "fact_data", "fact_filter", "treeframe", *sys.stdlib_module_names}
    absent = {name for name in packages_distributions().keys() - allowed if name[0] != "_"}
    assert {"sklearn", "astropy", "h5py", "typer"} <= absent
    (site.folder / "settings.toml").write_text(
        f'model = "model"\ninput = "{site.input}"\noutput = "{site.output}"\n'
        'state = "state"\nstatus_port = 0\nthreshold = 0\nsource_track = "track.csv"'
    )
    write_track(site.folder / "track.csv", np.array([[0, 50, 0]]))
    program = (
        f"import runpy, sys; sys.modules.update(dict.fromkeys({absent}));"
        "runpy.run_module('fact_filter.daemon', run_name='__main__')"
    )
    site.receiver("--once")
    site.replay("--events", 5)
    command = [sys.executable, "-c", program, site.folder / "settings.toml", "--once"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["received"] == 5


def test_a_damaged_spool_is_set_aside_and_filtering_goes_on(site):
    site.state.mkdir()
    (site.state / "spool.sqlite").write_text(junk := "no database " * 100)
    daemon = site.daemon("--threshold", 0)
    site.camera()(messages(some_events(1)))
    site.status_when(lambda status: status["forwarded"])
    assert "is damaged" in daemon.log
    assert [path.read_text() for path in site.state.glob("damaged-*")] == [junk]
