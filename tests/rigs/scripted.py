"""A transport whose peer is a function, on a clock that jumps, for testing the engine alone."""

import asyncio
import heapq
import math
import os
from itertools import count

from pyumad._port import AsyncPort
from pyumad.engine._asyncio import AsyncioDriver
from pyumad.engine._blocking import BlockingDriver
from pyumad.engine._options import Options
from pyumad.transport import LocalPort
from pyumad.transport._base import Transport
from pyumad.wire import (
    GID,
    GUID,
    Mad,
    MadHeader,
    NodeType,
    PhysicalState,
    PortCapability,
    PortState,
)
from pyumad.wire._headers import data_offset
from pyumad.wire._mad import Outcome

LOCAL = LocalPort(
    ca="script0", port=1, device=None, link_layer="infiniband", state=PortState.ACTIVE,
    physical_state=PhysicalState.LINK_UP, lid=3, lmc=0, sm_lid=1, sm_sl=0, rate=100,
    gid=GID("fe80::3"), node_guid=GUID(2), node_type=NodeType.CA, description="script",
    capability_mask=PortCapability(0), pkeys=(0xFFFF, 0x8001),
)  # fmt: skip
LATENCY = 1e-5


def answer(request, payload=b"", **header):
    """An answer to `request`, as Linux hands it over: with its own number in the TID."""
    reply = Mad(request, address=request.address)
    reply._agent = request._agent
    tid = 0xABCD << 32 | request.header.tid
    reply.put(MadHeader, **{"method": request.header.method.response, "tid": tid} | header)
    reply.write(data_offset(request.header.management_class), payload)
    return reply


class Scripted(Transport):
    """`peer(request)` gives an answer, None for silence, or a list of (delay, MAD).

    Silence is reported after the request's timeout, as Linux does, unless `reports` is false.
    """

    def __init__(self, peer, *, reports=True, local=LOCAL):
        self.peer, self.reports, self.local = peer, reports, local
        self.time = 0.0
        self.sent = []  # (time, a copy of the MAD)
        self.most_unanswered = 0
        self.agents = {}
        self._queue, self._order = [], count()
        self._fd = os.eventfd(0)

    def describe(self):
        return self.local

    def register(self, registration):
        agent = next(n for n in count() if n not in self.agents)
        self.agents[agent] = registration
        return agent

    def unregister(self, agent):
        del self.agents[agent]

    def arrive(self, mad, delay=0.0):
        heapq.heappush(self._queue, (self.time + delay, next(self._order), mad))

    def send(self, mads):
        for mad in mads:
            self.sent.append((self.time, mad.copy()))
            if not mad._timeout_ms:
                if mad._token:
                    self.arrive(mad._report(Outcome.SENT))
                continue
            replies = self.peer(mad.copy())
            if replies is None:
                silence = (mad._timeout_ms / 1000, mad._report(Outcome.TIMED_OUT))
                replies = [silence] if self.reports else []
            for delay, reply in [(LATENCY, replies)] if isinstance(replies, Mad) else replies:
                self.arrive(reply, delay)
        self.most_unanswered = max(self.most_unanswered, len(self._queue))

    def receive(self):
        arrived = []
        while self._queue and self._queue[0][0] <= self.time:
            arrived.append(heapq.heappop(self._queue)[2])
        return arrived

    def now(self):
        return self.time

    def wait(self, deadline):
        self.time = max(self.time, self._next(deadline))
        assert self.time < math.inf, "the caller would wait for ever"

    def _next(self, deadline):
        return min(deadline, self._queue[0][0] if self._queue else math.inf)

    def wake(self):
        pass

    def fileno(self):
        return self._fd

    def doze(self, deadline, awaited):
        if not awaited or self._next(deadline) == math.inf:
            return math.inf
        self.wait(deadline)
        return 0

    def close(self):
        os.close(self._fd)


def drive(front, transport, body, **options):
    """Run `await body(port)` under the "blocking" or the "asyncio" driver."""

    async def use(driver):
        async with AsyncPort(driver) as port:
            return await body(port)

    if front == "blocking":
        driver = BlockingDriver(transport, Options(**options))
        return driver.run(use(driver))

    async def main():
        return await use(AsyncioDriver(transport, Options(**options)))

    return asyncio.run(main())
