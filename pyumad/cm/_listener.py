"""The passive side: listeners, the requests that they take, and advertised datagram services."""

from collections import OrderedDict
from collections.abc import AsyncIterator, Callable, Iterator
from functools import partial
from random import Random
from typing import Literal, NamedTuple

from pyumad.cm._connection import AsyncConnection, Connection, Handshake, exponent
from pyumad.cm._exchange import Exchange
from pyumad.cm._manager import Taker
from pyumad.cm._qp import ACK_DELAY, Leg, QPAttributes, attributes, filled, passive_vector
from pyumad.cm._states import AWAITING_RTU, Event, State
from pyumad.engine._driver import Driver
from pyumad.engine._front import (
    AsyncResource,
    Blocking,
    Resource,
    blocking,
    blocking_opening,
    opening,
)
from pyumad.engine._sync import Signal
from pyumad.errors import RequestError
from pyumad.sa import AsyncSAClient, NoRecordsError
from pyumad.transport import LocalPort
from pyumad.wire import GUID, Address
from pyumad.wire._cm_messages import (
    MRA,
    REJ,
    REP,
    REQ,
    Failover,
    RejectReason,
    RequestPath,
    TransportType,
)
from pyumad.wire._values import MAX_UNICAST_LID, PERMISSIVE_LID

RouterSource = Literal["packet", "sa"]


class Policy(NamedTuple):
    backlog: int
    router_from: RouterSource
    ignore_lids: bool


def objection(request: REQ, arrival: Address, port: LocalPort) -> RejectReason | None:
    """Why no QP of this port could be programmed from the REQ."""
    if request.transport not in (TransportType.RC, TransportType.UC) or request.extended_transport:
        return RejectReason.INVALID_TRANSPORT_TYPE
    if request.mtu is None:
        return RejectReason.INVALID_MTU
    # Only the port's first GID is known here, but the adapter has checked the one in a GRH.
    ours = arrival.gid_index or request.primary.remote_gid.guid == port.port_guid
    if not ours or port.pkey_index(request.pkey) is None:  # Linux gives this reason for both
        return RejectReason.INVALID_GID
    return None


class AsyncConnectionRequest:
    """A REQ that awaits `accept` or `reject`. With `qp`, the QP can be made ready first."""

    def __init__(self, handshake: Handshake, legs: list[Leg], port: LocalPort, psn: int) -> None:
        self._handshake, self._legs, self._driver = handshake, legs, handshake._driver
        self.message = request = handshake.exchange.message(REQ)
        self.remote_gid = handshake.remote_gid
        self.private_data = request.private_data
        self._pkey_index = port.pkey_index(request.pkey) or 0
        declined = request.alternate.local_lid and len(legs) == 1
        self._reply = REP(
            starting_psn=psn,
            responder_resources=request.initiator_depth,
            initiator_depth=request.responder_resources,
            target_ack_delay=ACK_DELAY,
            failover=Failover.REJECTED if declined else Failover.ACCEPTED,
            ca_guid=port.node_guid or GUID(),
        )
        self.qp = self._settled(self._reply)

    @opening
    async def accept(
        self,
        *,
        qpn: int,
        private_data: bytes = b"",
        responder_resources: int = 255,
        initiator_depth: int = 255,
        rnr_retry: int = 7,
        flow_control: bool = True,
        srq: bool = False,
        wait: bool = True,
    ) -> AsyncConnection:
        """Send the REP and, with `wait`, await the RTU. No depth exceeds the peer's offer."""
        offer = self._reply
        reply = offer.replace(
            qpn=qpn,
            private_data=private_data,
            responder_resources=min(responder_resources, offer.responder_resources),
            initiator_depth=min(initiator_depth, offer.initiator_depth),
            rnr_retry_count=rnr_retry,
            flow_control=flow_control,
            srq=srq,
        )
        self._handshake.act(Event.ACCEPT, reply)
        if wait:
            await self._handshake.leave(AWAITING_RTU)
        return AsyncConnection(self._handshake, self._settled(reply))

    async def reject(
        self, reason: RejectReason = RejectReason.CONSUMER_DEFINED, *, private_data: bytes = b""
    ) -> None:
        """Refuse it. If the peer has already given up, this does nothing."""
        refusal = REJ(reason=reason, private_data=private_data)
        if self._handshake.exchange.ended_by is None:
            self._handshake.act(Event.REJECT, refusal)

    async def delay(self, seconds: float, *, private_data: bytes = b"") -> None:
        """Tell the peer, once, that the answer may take this long."""
        self._handshake.act(
            Event.DELAY, MRA(service_timeout=exponent(seconds), private_data=private_data)
        )

    def _settled(self, reply: REP) -> QPAttributes:
        return attributes(self.message, reply, self._legs, self._pkey_index, passive=True)


class AsyncListener(AsyncResource):
    """Takes the REQs for one service ID. Closing it rejects those that are still queued."""

    def __init__(
        self,
        driver: Driver,
        sa: AsyncSAClient,
        random: Random,
        policy: Policy,
        withdraw: Callable[[], object],
    ) -> None:
        self._driver, self._sa, self._random = driver, sa, random
        self._policy, self._withdraw = policy, withdraw
        self._queue: OrderedDict[Exchange, None] = OrderedDict()
        self._changed = Signal(driver)
        self._closed = False

    async def receive(self, *, timeout: float | None = None) -> AsyncConnectionRequest | None:
        """The next request. None if `timeout` seconds pass first, or the listener is closed."""
        deadline = None if timeout is None else self._driver.now() + timeout
        while not self._closed:
            self._driver.check()
            left = None if deadline is None else max(0, deadline - self._driver.now())
            await self._changed.until(lambda: self._queue or self._closed, left)
            if not self._queue:
                break
            handshake = Handshake(self._driver, self._queue.popitem(last=False)[0])
            try:
                legs = await self._legs(handshake.exchange)
            except BaseException:
                handshake.give_up()
                raise
            if isinstance(legs, RejectReason):
                handshake.exchange.act(Event.REJECT, REJ(reason=legs))
            elif handshake.exchange.ended_by is None:
                psn = self._random.getrandbits(24)
                return AsyncConnectionRequest(handshake, legs, self._driver.local, psn)
        return None

    async def __aiter__(self) -> AsyncIterator[AsyncConnectionRequest]:
        while (request := await self.receive()) is not None:
            yield request

    async def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        self._withdraw()
        self._changed.notify()
        while self._queue and self._driver.failure is None:
            self._queue.popitem()[0].act(Event.REJECT, REJ(reason=RejectReason.INVALID_SERVICE_ID))

    def _admit(self, request: REQ, arrival: Address) -> Taker | RejectReason:
        if len(self._queue) >= self._policy.backlog:
            return RejectReason.NO_RESOURCES
        if objection(request, arrival, self._driver.local) is None:
            return self._take
        return objection(request, arrival, self._driver.refresh()) or self._take

    def _take(self, exchange: Exchange) -> None:
        self._queue[exchange] = None
        exchange.watchers.append(partial(self._drop_if_ended, exchange))
        self._changed.notify()

    def _drop_if_ended(self, exchange: Exchange) -> None:
        if exchange.state is State.IDLE:
            self._queue.pop(exchange, None)

    async def _legs(self, exchange: Exchange) -> list[Leg] | RejectReason:
        request, arrival = exchange.message(REQ), exchange.peer.address
        primary = await self._leg(request, request.primary, arrival)
        if isinstance(primary, RejectReason):
            return primary
        # An alternate to another of the adapter's ports is beyond one port's knowledge.
        path = request.alternate
        if not path.local_lid or path.remote_gid != request.primary.remote_gid:
            return [primary]
        alternate = await self._leg(request, path, arrival)
        if isinstance(alternate, RejectReason):
            return [primary]
        exchange.detour = alternate.vector.address(arrival.pkey_index)
        return [primary, alternate]

    async def _leg(self, request: REQ, path: RequestPath, arrival: Address) -> Leg | RejectReason:
        if self._policy.ignore_lids and not path.subnet_local:
            path = path.replace(local_lid=PERMISSIVE_LID, remote_lid=PERMISSIVE_LID)
        left_to_us = not path.subnet_local and path.local_lid == PERMISSIVE_LID
        if left_to_us and self._policy.router_from == "sa":
            try:
                back = await self._sa.path(
                    sgid=path.remote_gid,
                    dgid=path.local_gid,
                    reversible=True,
                    pkey=request.pkey,
                    traffic_class=path.traffic_class,
                    flow_label=path.flow_label,
                )
            except NoRecordsError:
                return RejectReason.INVALID_GID
            except RequestError:
                return RejectReason.NO_RESOURCES
            if (back.mtu or 0) < (request.mtu or 0):
                return RejectReason.INVALID_MTU
            path = filled(path, back.dlid, back.slid, back.sl)
        else:
            path = filled(path, arrival.lid, arrival.path_bits, arrival.sl)
        if not 0 < path.local_lid <= MAX_UNICAST_LID:
            return RejectReason.INVALID_LID
        port = self._driver.local
        vector = passive_vector(path, port.port, port.lmc or 0, arrival.gid_index)
        return Leg(vector, max(path.ack_timeout, 1))  # to a QP, 0 means for ever


class AsyncAdvertisement(AsyncResource):
    """A datagram service that SIDR_REQs are answered for, until it is closed."""

    def __init__(self, driver: Driver, withdraw: Callable[[], object]) -> None:
        self._driver = driver
        self._withdraw: Callable[[], object] | None = withdraw

    async def close(self) -> None:
        withdraw, self._withdraw = self._withdraw, None
        if withdraw is not None:
            withdraw()


class ConnectionRequest(Blocking[AsyncConnectionRequest]):
    """A REQ that awaits `accept` or `reject`. With `qp`, the QP can be made ready first."""

    def __init__(self, core: AsyncConnectionRequest) -> None:
        super().__init__(core)
        self.message, self.qp = core.message, core.qp
        self.remote_gid, self.private_data = core.remote_gid, core.private_data

    accept = blocking_opening(AsyncConnectionRequest.accept, Connection)
    reject = blocking(AsyncConnectionRequest.reject)
    delay = blocking(AsyncConnectionRequest.delay)


class Listener(Resource[AsyncListener]):
    """Takes the REQs for one service ID. Closing it rejects those that are still queued."""

    def receive(self, *, timeout: float | None = None) -> ConnectionRequest | None:
        """The next request. None if `timeout` seconds pass first, or the listener is closed."""
        request = self._driver.run(self._core.receive(timeout=timeout))
        return None if request is None else ConnectionRequest(request)

    def __iter__(self) -> Iterator[ConnectionRequest]:
        return iter(self.receive, None)


class Advertisement(Resource[AsyncAdvertisement]):
    """A datagram service that SIDR_REQs are answered for, until it is closed."""
