"""Ask a running daemon how it is doing."""

import json
import os
from contextlib import suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

ADDRESS_FILE = "status.url"


def default_state_root() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "fact-filter"


def read_status(state_folder: Path) -> dict[str, Any]:
    """The snapshot of the daemon that uses this folder. Raises ConnectionError if there is none."""
    try:
        url = (state_folder / ADDRESS_FILE).read_text().strip()
        connection = HTTPConnection("127.0.0.1", urlsplit(url).port or 0, timeout=10)
        try:
            connection.request("GET", "/status.json")
            status = json.load(connection.getresponse())
        finally:
            connection.close()
        # After a crash the address stays behind, and another daemon may have taken the port.
        if status["state"] == str(state_folder.resolve()):
            return status | {"url": url}
    except PermissionError:
        raise
    except (OSError, HTTPException, ValueError, KeyError, TypeError):
        pass
    raise ConnectionError(f"no daemon is running with the state folder {state_folder}")


def find_status() -> dict[str, Any]:
    """The snapshot of the one daemon that runs with a default state folder."""
    found = []
    for path in sorted(default_state_root().glob(f"*/{ADDRESS_FILE}")):
        with suppress(ConnectionError):
            found.append(read_status(path.parent))
    if not found:
        raise ConnectionError("no daemon is running with a default state folder; give its --state")
    if len(found) > 1:
        folders = ", ".join(status["state"] for status in found)
        raise ValueError(f"several daemons are running; choose with --state: {folders}")
    return found[0]


def overview(status: dict[str, Any]) -> dict[str, Any]:
    """What a person wants to see of a snapshot."""
    run, spool = status["run"], status["spool"]
    names = ["camera_connected", "receiver_connected", "events_per_second", "megabytes_per_second"]
    names += ["received", "forwarded", "rejected", "invalid", "lost", "live_time_s"]
    names += ["kept_fraction", "expected_kept_fraction"]
    return {
        "page": status["url"],
        "run": run and "{night} {run_id} {source_name}, {mode} mode".format(**run),
        "model": status["model"][:16],
        **{name: status[name] for name in names},
        "these counts are": f"since the daemon's start, {status['uptime_s']:,.0f} s ago",
        **{name: f"{spool[name]} in the spool's life" for name in ("confirmed", "evicted")},
        "pending": spool["pending"],
        "spool": f"{spool['bytes'] / 1e6:.1f} of {spool['limit_bytes'] / 1e6:.0f} MB",
        **(
            {f"ALARM {name}": text for name, text in status["alarms"].items()} or {"alarms": "none"}
        ),
    }
