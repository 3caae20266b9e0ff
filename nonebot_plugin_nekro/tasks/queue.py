"""Which ready task runs next: fairly between workspaces, and in each between its members."""

from collections import Counter, deque
from collections.abc import Callable
from itertools import count

from .flow import Flow, State, Task

Lane = tuple[str, str]
"""A workspace and an owner."""


class Queue:
    def __init__(self, quota: Callable[[str], int]) -> None:
        """`quota` gives the tasks that may run at once in a workspace."""
        self._quota = quota
        self._lanes: dict[Lane, deque[tuple[Flow, Task]]] = {}
        self._running: Counter[str | Lane] = Counter()
        self._served: dict[str | Lane, int] = {}
        self._clock = count(1)

    def add(self, flow: Flow, task: Task) -> None:
        self._lanes.setdefault(_lane(flow), deque()).append((flow, task))

    def take(self) -> tuple[Flow, Task] | None:
        """Call `release` when the task has ended."""
        while lanes := [x for x in self._lanes if self._running[x[0]] < self._quota(x[0])]:
            lane = min(lanes, key=self._rank)
            flow, task = self._lanes[lane].popleft()
            if not self._lanes[lane]:
                del self._lanes[lane]
            if task.state == State.WAITING:  # Or it was cancelled meanwhile.
                self._running.update((lane, lane[0]))
                self._served[lane] = self._served[lane[0]] = next(self._clock)
                return flow, task
        return None

    def release(self, flow: Flow) -> None:
        lane = _lane(flow)
        self._running -= Counter((lane, lane[0]))
        present = {*self._running, *self._lanes, *(workspace for workspace, _ in self._lanes)}
        self._served = {key: turn for key, turn in self._served.items() if key in present}

    def _rank(self, lane: Lane) -> list[tuple[int, int]]:
        """Whoever has the fewest running goes first, and of those whoever has waited longest."""
        return [(self._running[key], self._served.get(key, 0)) for key in (lane[0], lane)]


def _lane(flow: Flow) -> Lane:
    return flow.row.workspace, flow.row.owner_id
