"""Let a feed go on where the daemon that it sends to has got to."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from fact_filter.daemon.status.client import read_status
from fact_filter.feed.bookmark import Bookmark
from fact_filter.local.processes import PATIENCE_S

POLL_S = 0.1


class RestartError(ConnectionError):
    """What was on its way to the daemon may be lost, so the feed must ask its position again."""


def _check_same(state: Path, started_s: float) -> None:
    with suppress(ConnectionError):
        if read_status(state)["started_s"] == started_s:
            return
    raise RestartError("the daemon has restarted")


@contextmanager
def bookmark_of_daemon(
    state: Path, start_daemon: Callable[[], Callable[[], object]] = lambda: lambda: None
) -> Iterator[tuple[Bookmark, Callable[[], None]]]:
    """The bookmark in a daemon's state folder, once the daemon answers; and a check that raises
    RestartError when another has taken its place.

    `start_daemon` is called when the bookmark is ours. It returns a check that raises if the
    daemon has failed.
    """
    with closing(Bookmark(state)) as bookmark:
        check, deadline = start_daemon(), time.monotonic() + PATIENCE_S
        while True:
            try:
                status = read_status(state)
                break
            except ConnectionError:
                check()
                if time.monotonic() > deadline:
                    raise
                time.sleep(POLL_S)
        bookmark.settle(*status["position"])
        yield bookmark, lambda: _check_same(state, status["started_s"])
