"""A connection to Ray: to a user's cluster, or to a private one that talks to nobody."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

LOCAL = "local"
# Despite its name, the second makes Ray use loopback on every system. Ray reads it on import.
PRIVATE_ENVIRONMENT = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
_QUIET: dict[str, Any] = {"log_to_driver": False, "logging_level": "error"}


@contextmanager
def ray_session(address: str | None, cores: int = 0) -> Iterator[int]:
    """Connect for the length of the block, and yield how many cores to use: at most `cores`,
    unless that is 0. Without an address, or with "local", Ray is started on this machine."""
    with _start(cores) if address in (None, LOCAL) else _join(str(address)):
        import ray

        available = max(int(ray.cluster_resources().get("CPU", 0)), 1)
        yield cores or available


def _join(address: str) -> Any:
    import ray

    return ray.init(address=address, **_QUIET)


def _start(cores: int) -> Any:
    os.environ.update(PRIVATE_ENVIRONMENT)
    import ray
    from ray._private import node, ray_constants

    if ray_constants.ENABLE_RAY_CLUSTER:
        raise ValueError("Ray was imported too early to be kept on loopback; name a cluster")
    # Even with the dashboard and usage statistics off, the API server asks the clouds' metadata
    # services where it runs. No option turns that off, and nothing here needs the server.
    with mock.patch.object(node.Node, "start_api_server"):
        return ray.init(address=LOCAL, num_cpus=cores or None, include_dashboard=False, **_QUIET)
