"""Servers and sites over real gRPC links on loopback."""

import json
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import fact_filter.federation  # noqa: F401  (turns Flower's telemetry off)

pytest.importorskip("flwr")

from fact_data.errors import DataError
from fact_data.tables import write_table
from fact_filter.federation import checkpoint
from fact_filter.federation.keys import Keys, make_keys
from fact_filter.federation.link import check_address
from fact_filter.federation.rounds import (
    FederationSettings,
    Learner,
    Progress,
    corrected,
    run_rounds,
)
from fact_filter.federation.server import serve
from fact_filter.federation.site import Site
from fact_filter.model import Model
from tests.models import small_model, toy_pair, toy_table

SETTINGS = FederationSettings(mu=1e-4)


@pytest.fixture
def address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


@pytest.fixture
def pool():
    with ThreadPoolExecutor(4) as executor:
        yield executor


@pytest.fixture
def lead(pool, address, tmp_path):
    def start(**options):
        options = {"sites": 2, "rounds": 4, "timeout_s": 60} | options
        return pool.submit(serve, small_model(), address, tmp_path / "c", SETTINGS, **options)

    return start


def site(seed, **changes):
    return replace(Site(small_model(), Learner.of(small_model(), toy_pair(1000, seed))), **changes)


def test_the_link_gives_the_weights_of_rounds_in_one_process(pool, lead, address, tmp_path):
    sites = [site(1), site(2)]
    for rounds in (2, 4):
        server = lead(rounds=rounds)
        joined = [pool.submit(replace(each).join, address) for each in sites]
        figures = server.result()
        assert (figures["resumed_after_round"], figures["updates"]) == (rounds - 2, 4)
        results = [each.result().weights for each in joined]
    expected = run_rounds([s.learner for s in sites], Progress.start(small_model()), SETTINGS, 4)
    np.testing.assert_allclose(results[0], expected.weights, atol=1e-5)
    np.testing.assert_array_equal(
        results[1], checkpoint.resume(tmp_path / "c", small_model()).weights
    )
    assert sites[0].traffic["bytes_sent"] < 4 * (expected.weights.nbytes + 250)


def test_a_site_that_fails_does_not_stop_a_round(pool, lead, address):
    def fail(_):
        raise OSError("power cut")

    server, failing = lead(), pool.submit(site(1, advance=fail).join, address)
    assert site(2).join(address).rounds == 4
    assert (server.result()["missed_updates"], server.result()["sites_finished"]) == (1, 1)
    assert "power cut" in str(failing.exception())


@pytest.mark.slow
def test_a_site_that_hangs_does_not_stop_a_round(pool, lead, address):
    release = threading.Event()
    server = lead(timeout_s=15)
    hanging = pool.submit(site(1, advance=lambda _: release.wait(60)).join, address, None, 1)
    assert site(2).join(address).rounds == 4
    assert server.result()["missed_updates"] == 1
    release.set()
    assert isinstance(hanging.exception(), TimeoutError)


def test_unsound_weights_are_left_out(pool, lead, address, monkeypatch):
    broken, sound = site(1), Learner.update

    def update(learner, *arguments):
        return sound(learner, *arguments) * (np.nan if learner is broken.learner else 1)

    monkeypatch.setattr(Learner, "update", update)
    server = lead()
    pool.submit(broken.join, address)
    assert np.isfinite(site(2).join(address).weights).all()
    assert server.result()["missed_updates"] == 4


def test_a_site_with_another_model_is_told(pool, lead, address):
    other = corrected(small_model(), Progress.start(small_model()).weights)
    server, told = lead(), pool.submit(site(1, model=other).join, address)
    site(2).join(address)
    assert isinstance(told.exception(), DataError)
    assert server.result()["sites_finished"] == 1


def test_only_sites_with_the_federations_keys_take_part(pool, lead, address, tmp_path):
    for name in ("ours", "theirs"):
        make_keys(tmp_path / name, ["a"])
    ours, theirs = (Keys.load(tmp_path / name / "a") for name in ("ours", "theirs"))
    assert (tmp_path / "ours/a/key.pem").stat().st_mode & 0o077 == 0
    listening = threading.Event()
    server = lead(
        sites=1, keys=Keys.load(tmp_path / "ours/server"), advance=lambda _: listening.set()
    )
    assert listening.wait(60)
    for keys in (None, theirs, replace(theirs, authority=ours.authority)):
        with pytest.raises(TimeoutError, match="keys"):
            site(1).join(address, keys, timeout_s=0)
    assert site(2).join(address, ours).rounds == 4
    assert server.result()["updates"] == 4


def test_addresses_beyond_loopback_need_keys():
    for address in ("127.0.0.1:1", "[::1]:1", "localhost:1"):
        check_address(address, None)
    for address in ("0.0.0.0:1", "[::]:1", "telescope.example:1"):
        with pytest.raises(ValueError, match="--keys"):
            check_address(address, None)
    with pytest.raises(ValueError, match="HOST:PORT"):
        check_address("tcp://127.0.0.1:1", None)


def test_telemetry_is_off():
    from flwr.supercore import telemetry

    assert telemetry.FLWR_TELEMETRY_ENABLED == "0"


def test_a_server_without_sites_gives_up(lead):
    with pytest.raises(TimeoutError, match="resumes after round 0"):
        lead(timeout_s=0).result()


@pytest.mark.slow
def test_the_commands_make_a_model_at_each_site(cli, address, tmp_path):
    model, keys = tmp_path / "model", tmp_path / "keys"
    small_model().save(model)
    cli.figures("federate", "keys", "0", "1", "--out", keys)
    commands = [("server", model, "--bind", address, "--checkpoint", tmp_path / "c")]
    for i in range(2):
        gammas, protons = tmp_path / f"g{i}.h5", tmp_path / f"p{i}.h5"
        write_table(gammas, toy_table(True, 2000, seed=30 + i))
        write_table(protons, toy_table(False, 2000, seed=30 + i))
        tables = ("--signal", gammas, "--background", protons)
        commands.append(("site", model, "--server", address, *tables, "--out", tmp_path / f"m{i}"))
    processes = [
        subprocess.Popen(
            cli.argv("federate", *command, "--keys", keys / party, "--json"), stdout=subprocess.PIPE
        )
        for command, party in zip(commands, ("server", "0", "1"), strict=True)
    ]
    try:
        server, *sites = (json.loads(process.communicate(timeout=300)[0]) for process in processes)
    finally:
        for process in processes:
            process.kill()
    assert (server["rounds"], server["sites_finished"]) == (10, 2)
    first, second = (Model.load(tmp_path / f"m{i}") for i in range(2))
    assert sites[0]["updates"] == sites[1]["updates"] == 10
    assert first.threshold == sites[0]["threshold"] != second.threshold
