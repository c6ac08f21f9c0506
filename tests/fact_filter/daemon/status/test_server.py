"""The status server's limits, without a daemon behind it."""

import gzip
import json
import socket
import sys
from contextlib import ExitStack
from types import SimpleNamespace
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from bench.waiting import wait_for
from fact_filter.daemon.status import server


@pytest.fixture
def connect(tmp_path, monkeypatch):
    monkeypatch.setattr(server._Handler, "timeout", None)
    address = "127.0.0.1", urlsplit(server.StatusServer(None, 0, tmp_path).url).port
    return lambda: socket.create_connection(address, timeout=120)


def answer(connect, request):
    with connect() as client:
        client.sendall(request)
        return client.recv(100)


def test_connections_over_the_limit_are_closed_until_others_end(connect):
    with ExitStack() as stack:
        for _ in range(server.MAX_CONNECTIONS):
            stack.enter_context(connect())
        assert answer(connect, b"") == b""
    assert b" 200 " in wait_for(lambda: answer(connect, b"GET / HTTP/1.0\r\n\r\n"))


def test_a_request_over_the_limit_is_refused(connect):
    assert b" 414 " in answer(connect, b"x" * (2**16 + 1))
    assert b" 431 " in answer(connect, b"GET / HTTP/1.0\r\n" + b"a: b\r\n" * 101)


def test_a_browser_gets_few_bytes(tmp_path):
    monitor = SimpleNamespace(snapshot=lambda: {"lost": 3, "cut_history": [0.5] * 1000})
    url = server.StatusServer(monitor, 0, tmp_path).url
    urlopen = build_opener(ProxyHandler({})).open
    with urlopen(Request(url + "status.json?brief", headers={"Accept-Encoding": "gzip"})) as reply:
        assert json.loads(gzip.decompress(reply.read())).keys() == {"lost", "state", "started_s"}
    with urlopen(url + "status.json") as reply:
        assert len(json.load(reply)["cut_history"]) == 1000


def test_metrics_without_their_library_name_it(connect, monkeypatch):
    monkeypatch.setitem(sys.modules, "fact_filter.daemon.status.metrics", None)
    assert b"501 Install prometheus-client" in answer(connect, b"GET /metrics HTTP/1.0\r\n\r\n")
