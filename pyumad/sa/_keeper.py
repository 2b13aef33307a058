"""Keeping what a port holds at the SA, whatever happens to the SM.

umad passes on no reregistration event, and an SM that restarts at the same LID shows nowhere else.
So each holding is compared with the SA's records at an interval.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, Generic, TypeVar

from pyumad.engine._driver import Driver
from pyumad.engine._front import AsyncResource, Resource
from pyumad.engine._sync import Lock, Signal
from pyumad.errors import ClosedError, DeviceRemovedError, Error, OptionError, PortDownError
from pyumad.sa._connection import Connection
from pyumad.sa._errors import SAUnavailableError

INTERVAL = 10.0
_SHORTEST_INTERVAL = 0.05
_PATIENCE = 2  # holdings in a row that cannot reach the SA, before the rest are spared the wait


class Holding(ABC):
    """Something that the SA should hold while it is wanted, and not afterwards."""

    period = math.inf  # the longest that it may go without `settle`

    def __init__(self, keeper: "Keeper") -> None:
        self.keeper = keeper
        self.lock = Lock(keeper.driver)
        self.error: Error | None = None
        self.restorations = 0

    @property
    @abstractmethod
    def idle(self) -> bool:
        """Whether nothing is wanted, and nothing is left to give up."""

    @abstractmethod
    async def settle(self) -> None:
        """Make the SA agree with what is wanted. The caller holds `lock`."""

    @abstractmethod
    def abandon(self) -> None:
        """Want nothing from now on."""

    @abstractmethod
    def retire(self) -> None:
        """The keeper has let go of it."""


class Keeper:
    def __init__(self, driver: Driver, connection: Connection) -> None:
        self.driver = driver
        self._interval = INTERVAL
        self._due: dict[Holding, float] = {}
        self._changes = 0
        self._changed = Signal(driver)
        self._running = self._closing = False
        connection.on_move = self._hurry
        driver.at_close(self._close)

    def set_interval(self, seconds: float) -> None:
        if not (isinstance(seconds, int | float) and _SHORTEST_INTERVAL <= seconds < math.inf):
            raise OptionError(
                f"the interval must be finite and at least {_SHORTEST_INTERVAL} s, not {seconds!r}"
            )
        self._interval = seconds
        for holding in self._due:
            self.add(holding)

    def check(self) -> None:
        """Call this before wanting anything new, which a closing port would leave behind."""
        if self._closing:
            raise ClosedError(f"{self.driver.local} is being closed")

    def add(self, holding: Holding) -> None:
        """Look after it until it is idle. Call this before the request that may take effect."""
        self._due[holding] = min(self._due.get(holding, math.inf), self._next_visit(holding))
        self._notify()
        if not self._running:
            self._running = True
            self.driver.spawn(self._run())

    def review(self, holding: Holding) -> None:
        """Let go of it if it is idle."""
        if holding.idle:
            self._due.pop(holding, None)
            holding.retire()
            self._notify()

    async def attend(self, holding: Holding) -> None:
        """Settle it now. A failure becomes its `error`, and is tried again later."""
        try:
            async with holding.lock:
                if self._closing:  # it may have been acquired while we waited
                    holding.abandon()
                if not holding.idle:
                    await holding.settle()
        except Error as error:
            if self.driver.failure is not None:
                raise
            _note(holding, error)
        else:
            holding.error = None
        finally:
            self.review(holding)

    async def verify(self) -> None:
        """Settle everything now, and raise the first failure."""
        holdings = list(self._due)
        await self._round(holdings)
        for holding in holdings:
            if holding.error:
                raise holding.error.with_traceback(None)

    async def _run(self) -> None:
        try:
            while self._due:
                await self._rest(min(self._due.values()) - self.driver.now())
                now = self.driver.now()
                if due := [holding for holding, time in self._due.items() if time <= now]:
                    await self._round(due)
        finally:
            self._running = False

    async def _rest(self, seconds: float) -> None:
        seen = self._changes
        await self._changed.until(lambda: self._changes != seen, max(seconds, 0))

    async def _round(self, holdings: Iterable[Holding]) -> None:
        self.driver.refresh()
        failures: list[Error] = []
        for holding in holdings:
            if len(failures) >= _PATIENCE:
                _note(holding, failures[-1])
            else:
                await self.attend(holding)
                error = holding.error
                if isinstance(error, SAUnavailableError | PortDownError):
                    failures.append(error)
                else:
                    failures.clear()
            if holding in self._due:
                self._due[holding] = self._next_visit(holding)

    def _next_visit(self, holding: Holding) -> float:
        """On a grid, so that holdings share a round. The margin is for rounding."""
        period = min(self._interval, holding.period)
        return (math.floor(self.driver.now() / period + 0.01) + 1) * period

    def _hurry(self) -> None:
        self._due = dict.fromkeys(self._due, self.driver.now())
        self._notify()

    def _notify(self) -> None:
        self._changes += 1
        self._changed.notify()

    async def _close(self) -> None:
        self._closing = True
        holdings = list(self._due)
        for holding in holdings:
            holding.abandon()
        if holdings:
            await self._round(reversed(holdings))


def _note(holding: Holding, error: Error) -> None:
    if type(error) is not type(holding.error):  # an outage is logged once
        import logging

        logging.getLogger("pyumad").warning("%s is not settled with the SA: %s", holding, error)
    holding.error = error


H = TypeVar("H", bound=Holding)


class AsyncHandle(AsyncResource, Generic[H]):
    """A caller's share of a holding."""

    def __init__(self, holding: H) -> None:
        self._holding = holding
        self._driver = holding.keeper.driver
        self._earlier = holding.restorations

    @property
    def error(self) -> Error | None:
        """Why the last attempt to verify, restore or give it up failed; None if it worked."""
        failure = self._driver.failure
        return failure if isinstance(failure, DeviceRemovedError) else self._holding.error

    @property
    def restorations(self) -> int:
        """How often the SA had lost it, and it was put back."""
        return self._holding.restorations - self._earlier

    async def _settle(self) -> None:
        if self._driver.failure is None:  # a port that has gone holds nothing
            await self._holding.keeper.attend(self._holding)


A = TypeVar("A", bound=AsyncHandle[Any])


class Handle(Resource[A]):
    """The blocking face of an `AsyncHandle`."""

    @property
    def error(self) -> Error | None:
        """Why the last attempt to verify, restore or give it up failed; None if it worked."""
        return self._core.error

    @property
    def restorations(self) -> int:
        """How often the SA had lost it, and it was put back."""
        return self._core.restorations
