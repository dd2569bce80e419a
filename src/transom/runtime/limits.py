"""The rate limit of each caller."""

import math
import time
from threading import Lock

from transom.errors import ToolError
from transom.settings.model import parse_rate

_SWEEP_ABOVE = 10_000


class RateLimited(ToolError):
    def __init__(self, rate: str, seconds: float) -> None:
        self.retry_after = max(1, math.ceil(seconds))
        super().__init__(f"Rate limit of {rate} exceeded.", hint=f"Retry in {self.retry_after} seconds.")


class RateLimiter:
    """Counts calls in a window that opens with each caller's first."""

    def __init__(self, rate: str) -> None:
        self._text = rate
        self._calls, self._seconds = parse_rate(rate)
        self._windows: dict[str, tuple[float, int]] = {}
        self._lock = Lock()

    def admit(self, caller: str) -> None:
        now = time.monotonic()
        with self._lock:
            end, count = self._windows.get(caller, (now, 0))
            if end <= now:
                end, count = now + self._seconds, 0
                if len(self._windows) > _SWEEP_ABOVE:
                    self._windows = {key: window for key, window in self._windows.items() if window[0] > now}
            if count >= self._calls:
                raise RateLimited(self._text, end - now)
            self._windows[caller] = end, count + 1
