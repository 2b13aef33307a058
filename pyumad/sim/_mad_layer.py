"""Linux's MAD layer for one port: who owns which method, and which answer belongs to whom.

This follows drivers/infiniband/core/mad.c, and the checks of ib_umad_write in user_mad.c.
"""

from __future__ import annotations

import errno
import os
from collections.abc import Callable
from math import inf

from pyumad.rmpp._endpoint import Endpoint
from pyumad.rmpp._limits import Limits
from pyumad.sim._clock import Timer
from pyumad.sim._forwarding import finish_directed, start_directed
from pyumad.sim._frame import SMI_QP, Frame, GlobalRoute
from pyumad.sim._hardware import Port
from pyumad.sim._network import Network
from pyumad.transport._registration import Registration
from pyumad.wire import (
    Address,
    ClassPortInfo,
    Mad,
    MadHeader,
    ManagementClass,
    Method,
    RmppHeader,
    RmppType,
    VendorHeader,
)
from pyumad.wire._headers import MAD_SIZE, OUI_CLASSES, RMPP_CLASSES, data_offset
from pyumad.wire._mad import GSI_QKEY, Outcome
from pyumad.wire._values import PERMISSIVE_LID

_MAX_OUIS = 8
_LOW_HALF = 0xFFFF_FFFF
_DIRECTED = ManagementClass.DIRECTED_SMP

_Key = tuple[int, int]  # a class and a TID


class MadLayer:
    """The `Host` that every open of one port shares."""

    def __init__(self, network: Network, port: Port) -> None:
        self.network = network
        self.port = port
        self.agents: dict[int, Agent] = {}  # by the high half of their TIDs
        self.on_removal: list[Callable[[], object]] = []
        self._owners: dict[tuple[int, int, int, int], Agent] = {}  # class, version, OUI, method

    def register(
        self, registration: Registration, deliver: Callable[[Mad], object], rmpp: Limits | None
    ) -> Agent:
        """Add an agent, with RMPP done for it if there are limits. Raises Linux's OSError."""
        number, version, methods, oui, _ = registration
        claims = [(number, version, oui, method) for method in methods]
        if any(claim in self._owners for claim in claims):
            raise _os_error(errno.EINVAL)
        ouis = {claim[2] for claim in self._owners if claim[:2] == (number, version)}
        if oui not in ouis and len(ouis) == _MAX_OUIS:
            raise _os_error(errno.ENOMEM)
        agent = Agent(self, registration.qpn, deliver, rmpp)
        self.agents[agent.high_tid] = agent
        self._owners.update(dict.fromkeys(claims, agent))
        return agent

    def unregister(self, agent: Agent) -> None:
        agent.abandon()
        self.agents.pop(agent.high_tid, None)
        self._owners = {claim: owner for claim, owner in self._owners.items() if owner is not agent}

    def transmit(self, mad: Mad, qpn: int) -> None:
        port, to = self.port, mad.address
        if qpn == SMI_QP:
            pkey, qkey = 0xFFFF, 0
        else:
            pkey = port.pkeys[to.pkey_index] if to.pkey_index < len(port.pkeys) else 0
            qkey = GSI_QKEY  # whatever the sender's address says
        dlid, dgid, grh = to.lid, to.gid, None
        if dgid is not None and (sgid := port.gid(to.gid_index)):
            grh = GlobalRoute(sgid, dgid, to.hop_limit, to.traffic_class, to.flow_label)
        slid = dlid if dlid == PERMISSIVE_LID else port.lid | to.path_bits & (1 << port.lmc) - 1
        self.network.transmit(port, Frame(mad, slid, dlid, qpn, to.qpn, to.sl, pkey, qkey, grh))

    def receive(self, frame: Frame) -> None:
        mad = frame.mad
        header = mad.view(VendorHeader)
        number = header.management_class
        if number is _DIRECTED:
            finish_directed(mad)
        if mad.is_response():
            agent = self.agents.get(header.tid >> 32)
        elif number is ManagementClass.CM and not _is_valid_cm(header):
            return
        else:
            oui = header.oui if number in OUI_CLASSES else 0
            agent = self._owners.get((number, header.class_version, oui, header.method))
            if agent is None:
                self.network.decline(self.port, frame)
        if agent is not None:
            mad.address = self._sender(frame)
            mad.agent = mad.timeout_ms = mad.token = 0
            agent.receive(mad, (number, header.tid))

    def changed(self, *, reregister: bool = False) -> None:
        pass  # umad passes no event on

    def removed(self) -> None:
        for agent in list(self.agents.values()):
            self.unregister(agent)
        for tell in list(self.on_removal):
            tell()

    def _sender(self, frame: Frame) -> Address:
        port, grh = self.port, frame.grh
        address = Address(
            frame.slid,
            qpn=frame.source_qp,
            sl=frame.sl,
            path_bits=0 if frame.dlid == PERMISSIVE_LID else frame.dlid & (1 << port.lmc) - 1,
            pkey_index=frame.destination_qp and (port.pkey_index(frame.pkey) or 0),
        )
        if grh is None:
            return address
        return address.replace(
            gid=grh.sgid,
            gid_index=port.gid_index(grh.dgid) or 0,
            traffic_class=grh.traffic_class,
            flow_label=grh.flow_label,
        )


class _Wait:
    """A sent MAD that awaits an answer."""

    __slots__ = ("address", "is_response", "key", "report", "seconds", "timer")

    def __init__(self, mad: Mad, key: _Key) -> None:
        self.key = key
        self.address = mad.address
        self.is_response = mad.is_response()
        self.seconds: float | None = mad.timeout_ms / 1000  # None: the RMPP endpoint times it
        self.timer: Timer | None = None
        self.report = mad.report(Outcome.TIMED_OUT)


class Agent:
    """One registration. `deliver` gets its messages, and a report for each request that expires."""

    def __init__(
        self, layer: MadLayer, qpn: int, deliver: Callable[[Mad], object], rmpp: Limits | None
    ) -> None:
        self.high_tid = next(layer.network.serial)
        self._layer = layer
        self._clock = layer.network.clock
        self._qpn = qpn
        self._deliver = deliver
        self._waits: dict[_Key, list[_Wait]] = {}
        self._untimed: list[_Wait] = []
        self._rmpp = Endpoint(rmpp) if rmpp else None
        self._rmpp_timer: Timer | None = None
        self._rmpp_deadline = inf

    def send(self, message: Mad) -> int:
        """Send a copy of the message. Gives the errno of `write`, or 0."""
        number = message.view(MadHeader).management_class
        segmented = self._rmpp is not None and message.is_rmpp()
        if len(message) == MAD_SIZE:
            mad = message.copy()
        elif len(message) < (data_offset(number) if number in RMPP_CLASSES else RmppHeader.SIZE):
            return errno.EINVAL
        elif segmented:
            mad = message.copy()
        elif len(message) > MAD_SIZE:
            return errno.EINVAL
        else:
            mad = Mad(message, address=message.address)
            mad.timeout_ms = message.timeout_ms

        tid = mad.view(MadHeader).tid
        if not mad.is_response():
            tid = self.high_tid << 32 | tid & _LOW_HALF
            mad.put(MadHeader, tid=tid)
        key = number, tid
        if not self._acceptable(mad, key):
            return errno.EINVAL
        wait = _Wait(mad, key) if mad.timeout_ms else None

        if self._rmpp is None or not segmented:
            if self._rmpp is not None:  # the kernel owns the RMPP header, and copies none of it
                mad.write(MadHeader.SIZE, bytes(RmppHeader.SIZE - MadHeader.SIZE))
            self._layer.transmit(mad, self._qpn)
        elif not self._start_transfer(self._rmpp, mad):
            return errno.EINVAL
        elif wait and not wait.is_response:
            wait.seconds = None
        else:
            wait = None

        if wait:
            self._waits.setdefault(key, []).append(wait)
            # Most are answered within this instant, and so never need a timer.
            if not self._untimed:
                self._clock.afterwards(self._start_timers)
            self._untimed.append(wait)
        return 0

    def receive(self, mad: Mad, key: _Key) -> None:
        if self._rmpp is None or not mad.is_rmpp():
            self._complete(mad, key)
            return
        is_data = mad.view(RmppHeader).rmpp_type is RmppType.DATA
        if not (is_data and mad.is_response() and self._find(mad, key) is None):
            self._rmpp.receive(mad, self._clock.now())
            self._flush_rmpp(self._rmpp)

    def abandon(self) -> None:
        """Drop all that is under way. Linux tells no peer."""
        for waits in list(self._waits.values()):
            for wait in list(waits):
                self._end(wait)
        self._clock.cancel(self._rmpp_timer)
        self._rmpp = None

    def _acceptable(self, mad: Mad, key: _Key) -> bool:
        if key in self._waits and (self._rmpp is not None or not mad.is_rmpp()):
            for wait in self._waits[key]:
                if wait.is_response == mad.is_response() and (
                    not wait.is_response or _same_destination(wait.address, mad.address)
                ):
                    return False
        port, to = self._layer.port, mad.address
        if to.gid is not None and port.gid(to.gid_index) is None:
            return False
        if self._rmpp is not None and key[0] not in RMPP_CLASSES:
            return False
        return key[0] != _DIRECTED or start_directed(port, mad)

    def _complete(self, mad: Mad, key: _Key) -> None:
        if mad.is_response():
            if wait := self._find(mad, key):
                self._end(wait)
            elif self._rmpp is not None or not mad.is_rmpp():
                return
        self._deliver(mad)

    def _find(self, answer: Mad, key: _Key) -> _Wait | None:
        """The request that this answers. Who sent the answer does not matter."""
        for wait in self._waits.get(key, ()):
            if key[0] == _DIRECTED:
                return wait
            ours, theirs = wait.address, answer.address
            if wait.is_response or (ours.gid is None) != (theirs.gid is None):
                continue
            if ours.gid is not None:
                if ours.gid_index == theirs.gid_index:
                    return wait
            elif not (ours.path_bits ^ theirs.path_bits) & (1 << self._layer.port.lmc) - 1:
                return wait
        return None

    def _start_timers(self) -> None:
        untimed, self._untimed = self._untimed, []
        for wait in untimed:
            if wait.seconds is not None:
                wait.timer = self._clock.call_at(
                    self._clock.now() + wait.seconds, self._expire, wait
                )

    def _expire(self, wait: _Wait) -> None:
        self._end(wait)
        wait.report.token = wait.key[1] & _LOW_HALF
        self._deliver(wait.report)

    def _end(self, wait: _Wait) -> None:
        self._clock.cancel(wait.timer)
        wait.seconds = None
        waits = self._waits[wait.key]
        waits.remove(wait)
        if not waits:
            del self._waits[wait.key]

    def _start_transfer(self, endpoint: Endpoint, mad: Mad) -> bool:
        mad.agent, mad.token = 0, 1
        endpoint.send(mad, self._clock.now())
        refused = any(report.outcome is Outcome.REFUSED for report in endpoint.take_arrived())
        self._flush_rmpp(endpoint)
        return not refused

    def _expire_rmpp(self, endpoint: Endpoint) -> None:
        self._rmpp_deadline = inf
        endpoint.expire(self._clock.now())
        self._flush_rmpp(endpoint)

    def _flush_rmpp(self, endpoint: Endpoint) -> None:
        for segment in endpoint.take_wire():
            self._layer.transmit(segment, self._qpn)
        if endpoint.deadline != self._rmpp_deadline:
            self._clock.cancel(self._rmpp_timer)
            self._rmpp_deadline = deadline = endpoint.deadline
            if deadline < inf:
                self._rmpp_timer = self._clock.call_at(deadline, self._expire_rmpp, endpoint)
        for mad in endpoint.take_arrived():
            header = mad.view(MadHeader)
            key = header.management_class, header.tid
            if mad.outcome is Outcome.MESSAGE:
                self._complete(mad, key)
            elif mad.outcome in (Outcome.TIMED_OUT, Outcome.ABORTED):
                # umad has no way to say why a transfer failed.
                for wait in list(self._waits.get(key, ())):
                    if wait.seconds is None:
                        self._expire(wait)


def mad_layer(network: Network, port: Port) -> MadLayer | None:
    """The port's MAD layer, which starts when first needed. None if the port has another host."""
    if port.host is None:
        port.host = MadLayer(network, port)
    return port.host if isinstance(port.host, MadLayer) else None


def _is_valid_cm(header: MadHeader) -> bool:
    return header.method is Method.SEND or header.attribute == ClassPortInfo.ATTRIBUTE


def _same_destination(a: Address, b: Address) -> bool:
    return a.gid == b.gid and (a.gid is not None or a.lid == b.lid)


def _os_error(code: int) -> OSError:
    return OSError(code, os.strerror(code))
