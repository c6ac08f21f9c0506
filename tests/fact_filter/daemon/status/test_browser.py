"""The status page of a real daemon, in Chromium."""

import os
import resource
import shutil
import signal
from dataclasses import replace

import pytest

from bench.waiting import wait_for
from fact_filter.model import SourceCuts
from tests.fact_filter.daemon.site import Site
from tests.fact_filter.daemon.stream import SOURCE_MM, a_run, gammas, in_time, messages, some_events
from tests.models import small_model

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("chromedriver"), reason="needs chromium and its driver"),
]
NAME = "<img src=x onerror=document.title=1>"
COLOURS = """const canvas = arguments[0];
const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
return new Set(new Uint32Array(pixels.buffer)).size;"""


def open_browser(profile):
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync"]
    flags += ["disable-background-networking", "disable-component-update", "window-size=1300,1300"]
    flags += [f"user-data-dir={profile}", "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    for flag in flags + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path) as site:
        yield site


@pytest.fixture
def browser(tmp_path):
    with open_browser(tmp_path / "profile") as browser:
        browser.text = lambda name: browser.find_element("id", name).text
        yield browser


def test_the_page_follows_the_daemon_and_shows_its_death(site, browser):
    text, daemon = browser.text, site.daemon("--threshold", 0, "--timeout-s", 600)
    browser.get(site.status_when(bool)["url"])
    wait_for(lambda: text("verdict") == "Alarm: silence, uplink")
    assert "Alarm" in browser.title and "Between runs" in text("run")
    site.receiver()
    send = site.camera()
    wait_for(lambda: text("verdict") == "No alarms" and browser.title == "fact-filter")

    start, _, *events, _ = messages(some_events(5), a_run(source_name=NAME))
    send([start, *events[:3]])
    wait_for(lambda: text("events").count("UTC: selected") == 3 and "lost" in text("alarms"))
    assert text("run").startswith(NAME) and "lost" in browser.title
    wait_for(lambda: "Kept\n3\nConfirmed\n3" in text("spool"))
    for canvas in browser.find_elements("css selector", "#events canvas"):
        assert browser.execute_script(COLOURS, canvas) > 50

    browser.execute_script("getSelection().selectAllChildren(document.getElementById('camera'))")
    send(events[3:])
    wait_for(lambda: "Kept\n4" in text("spool"))
    assert "Received\n3\nKept\n3\nLost\n1" in browser.execute_script("return `${getSelection()}`")
    browser.execute_script("getSelection().empty()")
    assert browser.get_log("browser") == []
    wait_for(lambda: "Sky at the last event, " in browser.find_element("tag name", "main").text)

    daemon.stop()
    wait_for(lambda: "does not answer" in browser.title and " s old" in text("verdict"))
    assert "Link\nunknown\nRate\nunknown" in text("camera") and "Link\nunknown" in text("uplink")
    assert float(browser.find_element("tag name", "main").value_of_css_property("opacity")) < 0.5


def test_a_phone_keeps_the_alarms_of_spool_disk_and_reload_in_view(site, browser):
    phone = {"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": True}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    daemon, send = site.daemon("--threshold", 0, "--spool-limit", "24MB"), site.camera()
    browser.get(site.status_when(bool)["url"])
    *many, last, _ = messages(some_events(150))
    send(many)
    wait_for(lambda: "spool" in browser.title)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (50_000, 50_000))
    send([last])
    wait_for(lambda: "disk" in browser.title)
    site.model.write_text("no model")
    daemon.process.send_signal(signal.SIGHUP)
    wait_for(lambda: "reload refused" in browser.text("alarms"))

    top, width, smallest = browser.execute_script("""
        scrollTo(0, 1500);
        const labels = [...document.querySelectorAll("svg text:not([transform])")];
        return [document.getElementById("verdict").getBoundingClientRect().top,
                document.documentElement.scrollWidth,
                Math.min(...labels.map((label) => label.getBoundingClientRect().height))];""")
    assert (top, width) == (0, 390) and smallest > 12


def test_a_flare_has_its_time_and_ends_with_its_run(site, browser):
    replace(small_model(), on_source=SourceCuts(0.0, 25.0, 1e-3)).save(site.model, overwrite=True)
    site.daemon("--steady-rate-per-hour", 30, "--timeout-s", 600)
    browser.get(site.status_when(bool)["url"])
    run = a_run(source_track=[[0, *SOURCE_MM]])
    *twice, end = messages(in_time(gammas(160) * 2, step_ns=10**9), run)
    (send := site.camera())(twice[:161])
    wait_for(
        lambda: "Crab is flaring" in browser.text("alarms") and "UTC" in browser.text("alarms")
    )
    assert browser.text("line").endswith("unless it points at the source")
    assert float(browser.text("source").partition("Significance\n")[2].split()[0]) > 5
    send(twice[161:])
    wait_for(lambda: "the same events repeat" in browser.text("source"))
    assert "Flux" not in browser.text("source")
    send([end])
    wait_for(lambda: "Between runs" in browser.text("run") and "flare" not in browser.title)
