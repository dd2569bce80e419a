"""Carries one request's notifications, and at last its answer, from any thread to its response."""

from collections import deque
from concurrent.futures import Future
from threading import Lock

from transom.protocol.messages import Json
from transom.runtime.dispatch import Answer
from transom.runtime.scheduling import Scheduler

#: For a client that does not read, the oldest notifications give way.
MAX_WAITING = 1000


class Outbox:
    __slots__ = ("_lock", "_messages", "_waiter", "answer")

    def __init__(self) -> None:
        self.answer: Answer | None = None
        self._messages: deque[Json] = deque(maxlen=MAX_WAITING)
        self._waiter: Future[None] | None = None
        self._lock = Lock()

    @property
    def drained(self) -> bool:
        return self.answer is not None and not self._messages

    def put(self, message: Json) -> None:
        if self.answer is None:
            self._messages.append(message)
            self._wake()

    def finish(self, answer: Answer) -> None:
        self.answer = answer
        self._wake()

    async def take(self, scheduler: Scheduler, timeout: float | None) -> list[Json]:
        """The waiting notifications. Empty when the time runs out or only the answer is left."""
        with self._lock:
            waiter = self._waiter = None if self._messages or self.answer else Future()
        if waiter:
            await scheduler.settled(waiter, timeout)
        return [self._messages.popleft() for _ in range(len(self._messages))]

    def _wake(self) -> None:
        with self._lock:
            waiter, self._waiter = self._waiter, None
        if waiter:
            waiter.set_result(None)
