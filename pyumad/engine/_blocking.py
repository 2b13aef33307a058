"""The blocking front end: each caller's thread runs its own operation.

Operations run under one lock. Of the threads that wait, one leads: it sleeps in the transport and
steps the engine for all. The others sleep on a condition until the leader has news.
"""

import math
import threading
from collections import deque
from collections.abc import Callable, Coroutine, Generator
from typing import Any, Self, TypeVar

from pyumad.engine._driver import Driver, log_failure, resolve
from pyumad.engine._options import Options
from pyumad.errors import PortError
from pyumad.transport._base import Transport

T = TypeVar("T")


class _Future:
    __slots__ = ("finished", "task")

    def __init__(self) -> None:
        self.finished = False
        self.task: _Task | None = None

    def done(self) -> bool:
        return self.finished

    def set_result(self, result: None, /) -> None:
        self.finished = True
        if self.task is not None:
            self.task.schedule()

    def __await__(self) -> Generator[Self, None, None]:
        yield self


class _Task:
    """A background operation. Only the service thread steps it, so Ctrl-C never lands in one."""

    def __init__(self, driver: "BlockingDriver", operation: Coroutine[Any, Any, object]) -> None:
        self._driver, self._operation = driver, operation
        self._running = False
        driver._tasks.add(self)
        self.schedule()

    def schedule(self) -> None:
        self._driver._ready.append(self)
        resolve(self._driver._work)

    def step(self) -> None:
        if self not in self._driver._tasks:
            return
        self._running = True
        try:
            self._operation.send(None).task = self
        except (StopIteration, PortError):
            self._driver._tasks.discard(self)
        except Exception as error:
            self._driver._tasks.discard(self)
            log_failure("a background task", error)
        self._running = False
        if self not in self._driver._tasks:
            self._operation.close()

    def cancel(self) -> None:
        self._driver._tasks.discard(self)
        if not self._running:
            self._operation.close()


class BlockingDriver(Driver):
    def __init__(self, transport: Transport, options: Options) -> None:
        super().__init__(transport, options)
        self._lock = threading.RLock()  # a signal handler may close the port
        self._news = threading.Condition(self._lock)
        self._leader: int | None = None
        self._followers: set[int] = set()
        self._service: threading.Thread | None = None
        self._tasks: set[_Task] = set()
        self._ready: deque[_Task] = deque()
        self._work = _Future()

    def run(self, operation: Coroutine[Any, Any, T]) -> T:
        """Run an operation to its end in this thread."""
        if self.inherited:  # the lock may belong to a thread that fork left behind
            operation.close()
            self.check()
        with self._lock:
            try:
                future = operation.send(None)
                while True:
                    try:
                        self._block(future)
                    except BaseException as error:
                        future = operation.throw(error)
                    else:
                        future = operation.send(None)
            except StopIteration as stop:
                result: T = stop.value
                return result
            finally:
                if self._leader is not None or self._followers:
                    self._tell_others()

    def call(self, function: Callable[[], T]) -> T:
        """Call a plain function as an operation."""

        async def operation() -> T:
            return function()

        return self.run(operation())

    def future(self) -> _Future:
        return _Future()

    def spawn(self, operation: Coroutine[Any, Any, object]) -> _Task:
        self.keep_running()
        return _Task(self, operation)

    def keep_running(self) -> None:
        if self._service is None:
            self._service = threading.Thread(target=self._serve, name="pyumad", daemon=True)
            self._service.start()

    def changed(self) -> None:
        pass  # the leader is told when this thread next waits, or leaves

    def _serve(self) -> None:
        with self._lock:
            while self.failure is None:
                self._work = _Future()
                while self._ready:
                    self._ready.popleft().step()
                self._block(self._work)

    def _block(self, future: _Future) -> None:
        me = threading.get_ident()
        if self._leader is not None or self._followers:
            self._tell_others()
        while not future.finished and self.failure is None:
            if self._leader is None or self._leader == me:
                self._lead(me)
            else:
                self._follow(me)

    def _lead(self, me: int) -> None:
        interrupted, self._leader = self._leader, me
        try:
            self.engine.run(self._lock, self._next_timer() if self._timers else math.inf)
            if self._timers:
                self._fire_timers()
        except PortError as error:
            if self.failure is None:
                self.fail(error)
        finally:
            self._leader = interrupted
            if self._followers:
                self._wake_followers()

    def _follow(self, me: int) -> None:
        self._followers.add(me)
        self.transport.stand_by(self._followers.copy())
        self.transport.wake()
        try:
            self._news.wait()
        finally:
            if me in self._followers:  # it was Ctrl-C, not news
                self._wake_followers()

    def _tell_others(self) -> None:
        """This thread may have resolved what they wait for, or set an earlier timer."""
        if self._followers:
            self._wake_followers()
        if self._leader is not None and self.failure is None:
            self._interrupt_leader()

    def _wake_followers(self) -> None:
        self._followers.clear()
        self.transport.stand_by(())
        self._news.notify_all()

    def _interrupt_leader(self) -> None:
        self.engine.interrupted = True
        self.transport.wake()

    def _release(self) -> None:
        for task in list(self._tasks):
            task.cancel()
        me = threading.get_ident()
        self._interrupt_leader()
        while self._leader not in (None, me):
            self._follow(me)
        self._wake_followers()

    def join(self) -> None:
        """Wait for a closed port's service thread to end."""
        if self._service is not None and self._service is not threading.current_thread():
            self._service.join(timeout=1)  # it cannot end under a signal handler that has the lock
