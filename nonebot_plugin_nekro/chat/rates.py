"""Counts recent happenings per key, for pacing and for the loop breaker."""

import time
from collections import OrderedDict, deque
from collections.abc import Callable, Hashable

MAX_KEYS = 10_000


class Rates:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._times: OrderedDict[Hashable, deque[float]] = OrderedDict()

    def delay(self, key: Hashable, limit: int, seconds: float) -> float:
        """How long until one more fits into `limit` per `seconds`. A limit of 0 is none."""
        times = self._times.get(key, ())
        if not limit or len(times) < limit:
            return 0
        return max(0, times[-limit] + seconds - self._clock())

    def count(self, key: Hashable, limit: int) -> None:
        if not limit:
            return
        times = self._times.setdefault(key, deque())
        times.append(self._clock())
        while len(times) > limit:
            times.popleft()
        self._times.move_to_end(key)
        if len(self._times) > MAX_KEYS:
            self._times.popitem(last=False)

    def forget(self, key: Hashable) -> None:
        self._times.pop(key, None)

    def allow(self, key: Hashable, limit: int, seconds: float) -> bool:
        """Count one, if it fits."""
        if self.delay(key, limit, seconds):
            return False
        self.count(key, limit)
        return True
