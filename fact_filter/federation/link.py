"""The gRPC link under Flower's protocol. Flower's own way to open it authenticates no site."""

import ipaddress
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import grpc

from fact_filter.federation.keys import SERVER_NAME, Keys

MAX_SITES = 200
KEEPALIVE_MS = 60_000


def _is_loopback(address: str) -> bool:
    parts = urlsplit(f"//{address}")
    if not parts.hostname or parts.port is None or parts.netloc != address:
        raise ValueError(f"an address is HOST:PORT, such as 127.0.0.1:9092, not {address!r}")
    try:
        return ipaddress.ip_address(parts.hostname).is_loopback
    except ValueError:
        return parts.hostname == "localhost"


def check_address(address: str, keys: Keys | None) -> None:
    if not _is_loopback(address) and keys is None:
        raise ValueError(
            f"{address} is beyond this machine, so the link needs --keys; "
            "`fact-filter federate keys` makes them"
        )


def _options(n_weights: int) -> list[tuple[str, int | str]]:
    return [
        ("grpc.max_receive_message_length", 4 * n_weights + (1 << 16)),
        # Each end notices a link that died in silence.
        ("grpc.keepalive_time_ms", KEEPALIVE_MS),
        ("grpc.http2.max_pings_without_data", 0),
        ("grpc.http2.min_ping_interval_without_data_ms", KEEPALIVE_MS // 2),
    ]


def listen(address: str, keys: Keys | None, n_weights: int) -> grpc.Server:
    """A server that is bound, but not yet started."""
    check_address(address, keys)
    server = grpc.server(
        ThreadPoolExecutor(MAX_SITES),
        maximum_concurrent_rpcs=MAX_SITES,
        options=[*_options(n_weights), ("grpc.so_reuseport", 0)],
    )
    try:
        if keys is None:
            server.add_insecure_port(address)
        else:
            identity = [(keys.key, keys.certificate)]
            server.add_secure_port(
                address, grpc.ssl_server_credentials(identity, keys.authority, True)
            )
    except RuntimeError as error:
        raise OSError(f"cannot listen on {address}; is it in use?") from error
    return server


def connect(address: str, keys: Keys | None, n_weights: int) -> grpc.Channel:
    check_address(address, keys)
    options = [*_options(n_weights), ("grpc.enable_http_proxy", not _is_loopback(address))]
    if keys is None:
        return grpc.insecure_channel(address, options)
    credentials = grpc.ssl_channel_credentials(keys.authority, keys.key, keys.certificate)
    return grpc.secure_channel(
        address, credentials, [*options, ("grpc.ssl_target_name_override", SERVER_NAME)]
    )
