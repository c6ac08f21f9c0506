"""A Ray cluster of the test's own, on loopback."""

import subprocess
import sys

import pytest

from fact_filter.cluster import PRIVATE_ENVIRONMENT

HEAD = """
import sys
from fact_filter.cluster import ray_session
with ray_session(None, 2):
    import ray
    print(ray.get_runtime_context().gcs_address, flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def ray_address(monkeypatch):
    """The address of a head with two cores, for commands that the test starts."""
    pytest.importorskip("ray")
    for name, value in PRIVATE_ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", HEAD], **pipes) as head:
        yield next(line.strip() for line in head.stdout if line.startswith("127.0.0.1:"))
