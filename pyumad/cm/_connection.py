"""A connection, as the application holds it."""

from pyumad.cm._errors import ADVICE, CMError, HandshakeTimeoutError, RejectedError, StateError
from pyumad.cm._exchange import LONGEST_WAIT, Exchange
from pyumad.cm._qp import QPAttributes
from pyumad.cm._states import Event, State
from pyumad.engine._driver import Driver
from pyumad.engine._front import AsyncResource, Resource, blocking
from pyumad.engine._sync import Signal
from pyumad.errors import OptionError
from pyumad.wire import GID, Record, seconds
from pyumad.wire._cm_messages import DREQ, MRA, REJ, REP, REQ, RTU, RejectReason

LONGEST_CLOSE = 15.0  # seconds. A peer chose its timers, and may not hold us up with them.


def exponent(time: float) -> int:
    """The least timeout field that stands for at least `time` seconds."""
    if not 0 < time <= seconds(LONGEST_WAIT):
        raise OptionError(
            f"a CM timeout cannot be {time}: give more than 0 and at most "
            f"{seconds(LONGEST_WAIT):.0f} seconds"
        )
    return next(n for n in range(LONGEST_WAIT + 1) if seconds(n) >= time)


class Handshake:
    """An exchange that operations can wait for and act on."""

    def __init__(self, driver: Driver, exchange: Exchange) -> None:
        self._driver, self.exchange = driver, exchange
        self.changed = Signal(driver)
        exchange.watchers.append(self.changed.notify)

    @property
    def remote_gid(self) -> GID:
        path = self.exchange.message(REQ).primary
        return path.local_gid if self.exchange.passive else path.remote_gid

    def act(self, event: Event, message: Record) -> None:
        self._driver.check()
        if self.exchange.act(event, message):
            return
        if self.exchange.ended_by is not None and not self.exchange.was_established:
            raise self.failure()
        raise StateError(
            f"cannot {event.name.lower()} the connection with {self.remote_gid}: "
            f"its state is {self.exchange.state}"
        )

    async def leave(self, states: tuple[State, ...]) -> None:
        """Wait for the peer's next message. A caller that stops waiting gives the handshake up."""
        exchange = self.exchange
        try:
            await self.changed.until(lambda: exchange.state not in states)
        except BaseException:
            self.give_up()
            raise
        if exchange.ended_by is not None and not exchange.was_established:
            raise self.failure()

    def give_up(self, message: DREQ | None = None) -> None:
        if self._driver.failure is None and not self._driver.inherited:
            self.exchange.act(Event.CLOSE, message)

    def failure(self) -> CMError:
        exchange = self.exchange
        request = exchange.message(REQ)
        opening = (
            f"the connection {'from' if exchange.passive else 'to'} {self.remote_gid} "
            f"for service {request.service_id:#x} failed"
        )
        match exchange.ended_by:
            case Event.REJ:
                refusal = exchange.message(REJ)
                reason = refusal.reason
                return RejectedError(
                    f"{opening}: the peer rejected it with reason {reason:d} ({reason}). "
                    f"{ADVICE.get(reason, '')}".strip(),
                    reason=reason,
                    info=refusal.info[: refusal.info_length],
                    private_data=refusal.private_data,
                )
            case Event.EXPIRE:
                return HandshakeTimeoutError(f"{opening}: {self._silence()}")
            case Event.STALE:
                return StateError(
                    f"{opening}: the peer offered one QP for two connections, so it has forgotten "
                    "the older. That one is being ended; try again."
                )
            case Event.DREQ:
                return StateError(f"{opening}: the peer disconnected before it was established")
        return StateError(f"{opening}: it was rejected or closed on this side")

    def _silence(self) -> str:
        exchange = self.exchange
        tries = f"{exchange.retries + 1} {'tries' if exchange.retries else 'try'}"
        if exchange.passive != (REP in exchange.messages):
            return (
                "this side did not answer while the peer still waited. Call delay() for more time."
            )
        if exchange.passive:
            return f"no RTU came in {tries}. The peer has gone, or the way back to it is broken."
        return (
            f"no REP came from {exchange.peer.address} in {tries}. Check that the peer is up, runs "
            "a connection manager and, across routers, has a way back; or raise the timeout."
        )


class AsyncConnection(AsyncResource):
    """One end of a connection. `qp` says how to program its QP. Closing it disconnects."""

    def __init__(self, handshake: Handshake, qp: QPAttributes) -> None:
        self._handshake, self._exchange = handshake, handshake.exchange
        self._driver = handshake._driver
        self.qp = qp
        self.remote_gid = handshake.remote_gid
        self.service_id: int = self._exchange.message(REQ).service_id
        self.peer_slid = self._exchange.peer_slid
        """The SLID on the peer's REQ or REP. If it is not the QP's DLID, expect no data to pass."""

    @property
    def state(self) -> State:
        return self._exchange.state

    @property
    def private_data(self) -> dict[str, bytes]:
        """What the peer has sent, by message: "REQ", "REP", "RTU", "DREQ" and so on."""
        ours = REP if self._exchange.passive else REQ
        messages = self._exchange.messages.copy()
        return {kind.__name__: m.private_data for kind, m in messages.items() if kind is not ours}

    async def establish(self, *, private_data: bytes = b"") -> None:
        """Active: send the RTU. Passive: data has arrived, so do not wait for an RTU."""
        if self.state is not State.ESTABLISHED:
            self._handshake.act(Event.ESTABLISH, RTU(private_data=private_data))

    async def delay(self, seconds: float, *, private_data: bytes = b"") -> None:
        """Before `establish`, tell the passive side once that it may take this long."""
        self._handshake.act(
            Event.DELAY, MRA(service_timeout=exponent(seconds), private_data=private_data)
        )

    async def reject(
        self, reason: RejectReason = RejectReason.CONSUMER_DEFINED, *, private_data: bytes = b""
    ) -> None:
        """Instead of `establish`, refuse the passive side's reply."""
        self._handshake.act(Event.REJECT, REJ(reason=reason, private_data=private_data))

    async def wait_established(self, *, timeout: float | None = None) -> bool:
        """False if `timeout` seconds pass first. Raises if the handshake fails."""
        exchange = self._exchange
        await self._handshake.changed.until(
            lambda: exchange.was_established or exchange.ended_by, timeout
        )
        if exchange.ended_by and not exchange.was_established:
            raise self._handshake.failure()
        return exchange.was_established

    async def wait_closed(self, *, timeout: float | None = None) -> bool:
        """Wait until either side has ended it. False if `timeout` seconds pass first."""
        ended = State.TIMEWAIT, State.IDLE
        return await self._handshake.changed.until(lambda: self.state in ended, timeout)

    async def disconnect(self, *, private_data: bytes = b"") -> bool:
        """End it. False if the peer never confirmed that; it is over here all the same."""
        self._handshake.give_up(DREQ(private_data=private_data))
        if self._driver.failure is None:
            await self.wait_closed()
        return any(name in self.private_data for name in ("DREQ", "DREP", "REJ"))

    async def close(self) -> None:
        self._handshake.give_up()
        if self._driver.failure is None:
            await self.wait_closed(timeout=LONGEST_CLOSE)

    def __repr__(self) -> str:
        return f"<Connection with {self.remote_gid} QP {self.qp.dest_qp_num}, {self.state}>"


class Connection(Resource[AsyncConnection]):
    """One end of a connection. `qp` says how to program its QP. Closing it disconnects."""

    def __init__(self, core: AsyncConnection) -> None:
        super().__init__(core)
        self.qp, self.remote_gid, self.service_id = core.qp, core.remote_gid, core.service_id
        self.peer_slid = core.peer_slid

    @property
    def state(self) -> State:
        return self._core.state

    @property
    def private_data(self) -> dict[str, bytes]:
        """What the peer has sent, by message: "REQ", "REP", "RTU", "DREQ" and so on."""
        return self._core.private_data

    establish = blocking(AsyncConnection.establish)
    delay = blocking(AsyncConnection.delay)
    reject = blocking(AsyncConnection.reject)
    wait_established = blocking(AsyncConnection.wait_established)
    wait_closed = blocking(AsyncConnection.wait_closed)
    disconnect = blocking(AsyncConnection.disconnect)

    def __repr__(self) -> str:
        return repr(self._core)
