"""Where a supervisor gets its jobs."""

from collections import deque
from typing import Any, Protocol

from reelmill.operators import Device


class Queue(Protocol):
    """It may gain jobs whenever a result has been handed back."""

    def waiting(self) -> int: ...

    def take(self, device: Device) -> Any | None:
        """None if nothing is ready for such a worker yet."""


class Backlog(deque[Any]):
    """The plainest queue."""

    def waiting(self) -> int:
        return len(self)

    def take(self, device: Device) -> Any | None:
        return self.popleft() if self else None
