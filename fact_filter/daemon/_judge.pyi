from typing import Any

from fact_filter.chain._chain import Workspace
from fact_filter.daemon.selection import Selection

MALFORMED: int
START: int
EVENT: int
END: int

def default_prescale(keep: float) -> int: ...

class Message:
    frames: list[Any]
    kind: int
    more: bool
    problem: str | None
    kept: bool
    def __init__(self, frames: list[Any]) -> None: ...
    def payload(self) -> bytes: ...

class OpenRun:
    track: bytes
    calibration: bytes
    def __init__(self, start: Message) -> None: ...

class Filter:
    label: bytes
    def __init__(self, selection: Selection, run: OpenRun | None) -> None: ...
    def judge(self, event: Message, workspace: Workspace) -> None: ...

class Ledger:
    def __init__(self, stream: int = 0, next_sequence: int = 0) -> None: ...
    def follow(self, message: Message) -> None: ...
    def admit(self, event: Message) -> bool: ...
    def book(self, event: Message) -> int: ...
    def count_invalid(self) -> None: ...
    def take(
        self,
    ) -> tuple[dict[str, int], bytes, tuple[float, float, list[float]], tuple[int, int]]: ...
