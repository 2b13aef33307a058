"""Port and open(): the one place that joins the layers. Each layer is imported on first use."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, wraps
from typing import TYPE_CHECKING, ParamSpec, TypeVar

from pyumad.engine._blocking import BlockingDriver
from pyumad.engine._driver import Driver
from pyumad.engine._front import AsyncResource, Resource, blocking, blocking_opening, opening
from pyumad.engine._options import Options
from pyumad.errors import OptionError
from pyumad.transport import LocalPort
from pyumad.transport._base import Transport
from pyumad.transport._open import open_device, with_rmpp
from pyumad.wire import GID

if TYPE_CHECKING:
    from pyumad.cm import AsyncCMClient, CMClient
    from pyumad.engine import Agent, AsyncAgent
    from pyumad.fabric import Counters, Fabric, NodePort
    from pyumad.fabric._finder import Name
    from pyumad.fabric._forwarding import ForwardingTable
    from pyumad.fabric._link_control import AsyncLinkControl, LinkControl
    from pyumad.fabric._sweep import Progress
    from pyumad.fabric._walk import Hop
    from pyumad.multicast import AsyncMulticastClient, MulticastClient
    from pyumad.pma import AsyncPMAClient, PMAClient
    from pyumad.rmpp import Limits
    from pyumad.sa import AsyncSAClient, SAClient
    from pyumad.sim import Simulation
    from pyumad.smp import AsyncSMPClient, SMPClient
    from pyumad.transport._registration import RmppMode

P = ParamSpec("P")
T = TypeVar("T")


class AsyncPort(AsyncResource):
    """An open port, for asyncio. Closing it gives up all that it holds on the fabric."""

    def __init__(self, driver: Driver) -> None:
        self._driver = driver

    @cached_property
    def sa(self) -> AsyncSAClient:
        """The subnet administrator."""
        from pyumad.sa import AsyncSAClient

        return AsyncSAClient(self._driver)

    @cached_property
    def multicast(self) -> AsyncMulticastClient:
        """Multicast groups, and this port's memberships."""
        from pyumad.multicast import AsyncMulticastClient

        return AsyncMulticastClient(self._driver, self.sa)

    @cached_property
    def cm(self) -> AsyncCMClient:
        """The connection manager, and routes across subnets."""
        from pyumad.cm import AsyncCMClient

        return AsyncCMClient(self._driver, self.sa)

    @cached_property
    def smp(self) -> AsyncSMPClient:
        """Each node's subnet management agent."""
        from pyumad.smp import AsyncSMPClient

        return AsyncSMPClient(self._driver, lambda kind: self.sa.table(kind))

    @cached_property
    def pma(self) -> AsyncPMAClient:
        """Each node's performance management agent."""
        from pyumad.pma import AsyncPMAClient

        return AsyncPMAClient(self._driver)

    @cached_property
    def link(self) -> AsyncLinkControl:
        """Each link's state, width and speed."""
        from pyumad.fabric._link_control import AsyncLinkControl

        return AsyncLinkControl(self.smp, self.sa, self.pma)

    @property
    def local(self) -> LocalPort:
        """This port's name, state and addresses, as they are now."""
        return self._driver.refresh()

    @opening
    async def register(
        self, management_class: int, *, version: int = 1, oui: int = 0, methods: Iterable[int] = ()
    ) -> AsyncAgent:
        """A raw agent for any class. With `methods` it also receives those requests."""
        from pyumad.engine import AsyncAgent

        return AsyncAgent(self._driver, management_class, version, oui, methods)

    async def discover(self, *, progress: Progress | None = None) -> Fabric:
        """Every node and link, by directed route. What does not answer is in `failures`."""
        from pyumad.fabric._discovery import discover

        return await discover(self.smp, progress=progress)

    async def counters(
        self,
        of: Fabric | Iterable[NodePort] | int | str | GID | None = None,
        *,
        port: int | None = None,
        clear: bool = False,
        progress: Progress | None = None,
    ) -> Counters:
        """The counters of every linked port of a fabric, which is discovered unless given.

        `of` may also be some of its ports; or name one node, which the SA then finds, and `port`
        one of its ports. `clear` zeroes what was read, for every program that watches it.
        """
        from pyumad.fabric._polling import poll

        if isinstance(of, int | str | GID):
            from pyumad.fabric._vicinity import ports_of

            of = await ports_of(self.sa, of, port)
        elif port is not None:
            raise OptionError("a port number needs a node: name one as well")
        elif of is None:
            of = await self.discover(progress=progress)
        return await poll(self.pma, of, clear=clear, progress=progress)

    async def trace(self, source: Name, destination: Name) -> list[Hop]:
        """The nodes that a packet passes, by the forwarding tables as they are now.

        A route that does not arrive raises a `TraceError`, which has the `hops` so far.
        """
        from pyumad.fabric._trace import trace

        return await trace(self.smp, self.sa, self.pma, source, destination)

    async def routes(self, switch: Name) -> ForwardingTable:
        """A switch's unicast forwarding table."""
        from pyumad.fabric._forwarding import routes

        return await routes(self.smp, self.sa, self.pma, switch)

    async def close(self) -> None:
        await self._driver.close()

    def __repr__(self) -> str:
        return f"<pyumad.aio.Port {self._driver.local}>"


def _agent(core: AsyncAgent) -> Agent:
    from pyumad.engine import Agent

    return Agent(core)


class Port(Resource[AsyncPort]):
    """An open port. Threads may share it. Closing it gives up all that it holds on the fabric."""

    @cached_property
    def sa(self) -> SAClient:
        """The subnet administrator."""
        from pyumad.sa import SAClient

        return SAClient(self._driver.call(lambda: self._core.sa))

    @cached_property
    def multicast(self) -> MulticastClient:
        """Multicast groups, and this port's memberships."""
        from pyumad.multicast import MulticastClient

        return MulticastClient(self._driver.call(lambda: self._core.multicast))

    @cached_property
    def cm(self) -> CMClient:
        """The connection manager, and routes across subnets."""
        from pyumad.cm import CMClient

        return CMClient(self._driver.call(lambda: self._core.cm))

    @cached_property
    def smp(self) -> SMPClient:
        """Each node's subnet management agent."""
        from pyumad.smp import SMPClient

        return SMPClient(self._driver.call(lambda: self._core.smp))

    @cached_property
    def pma(self) -> PMAClient:
        """Each node's performance management agent."""
        from pyumad.pma import PMAClient

        return PMAClient(self._driver.call(lambda: self._core.pma))

    @cached_property
    def link(self) -> LinkControl:
        """Each link's state, width and speed."""
        from pyumad.fabric._link_control import LinkControl

        return LinkControl(self._driver.call(lambda: self._core.link))

    @property
    def local(self) -> LocalPort:
        """This port's name, state and addresses, as they are now."""
        return self._driver.call(self._driver.refresh)

    register = blocking_opening(AsyncPort.register, _agent)
    discover = blocking(AsyncPort.discover)
    counters = blocking(AsyncPort.counters)
    trace = blocking(AsyncPort.trace)
    routes = blocking(AsyncPort.routes)

    def close(self) -> None:
        """Close the port. Calls that other threads are waiting in raise ClosedError."""
        try:
            super().close()
        finally:
            self._driver.join()

    def __repr__(self) -> str:
        return f"<pyumad.Port {self._driver.local}>"


def connect(
    ca: str | None = None,
    port: int | None = None,
    *,
    timeout: float = 1.0,
    retries: int = 3,
    deadline: float | None = None,
    window: int | None = None,
    rmpp: RmppMode = "auto",
    rmpp_limits: Limits | None = None,
    m_key: int | Mapping[int, int] = 0,
    sm_key: int = 0,
    capture: str | os.PathLike[str] | None = None,
    capture_keys: bool = False,
    sim: str | os.PathLike[str] | Fabric | Simulation | None = None,
    sim_host: str | int | None = None,
) -> tuple[Transport, Options]:
    """Open a port: by default this host's first active InfiniBand port.

    `timeout` is the seconds that each of `retries` + 1 tries may take; for a table it doubles with
    each retry. After `deadline` seconds from now every request fails, so a sweep gives what it has.
    `window` is how many requests may be unanswered at once: by default 8 SMPs and 32 others. `rmpp`
    chooses who segments and reassembles. `capture` names a pcap file for every MAD, with keys
    blanked unless `capture_keys` is set.

    `sim` opens a port of `sim_host` on a simulated fabric instead: "demo", "fat-tree:HOSTS", a
    topology file, a `Simulation`, or the socket of `pyumad sim serve`.
    """
    simulated = sim is not None or "PYUMAD_SIM_SOCKET" in os.environ  # as `sim run` sets it
    options = Options(timeout, retries, window, rmpp, m_key, sm_key, deadline, simulated)
    options.check()
    if sim is None:
        if sim_host is not None:
            raise OptionError("a simulated host needs a simulated fabric: give sim as well")
        transport = open_device(ca, port)
    else:
        from pyumad.sim._connect import connect as connect_simulated

        if ca is not None:
            raise OptionError("a simulated port is chosen by its host, not by an adapter's name")
        transport = connect_simulated(sim, sim_host, port)
    try:
        if capture is not None:
            from pyumad.transport._capture import with_capture

            return with_capture(transport, rmpp, rmpp_limits, capture, keys=capture_keys), options
        return with_rmpp(transport, rmpp, rmpp_limits), options
    except BaseException:
        transport.close()
        raise


# Users meet `connect` as `open`, in help() and in the error for a mistyped option.
connect.__qualname__, connect.__annotations__["return"] = "open", "Port"


def opener(
    parameters: Callable[P, tuple[Transport, Options]],
    front: Callable[[Callable[[], tuple[Transport, Options]]], T],
) -> Callable[P, T]:
    """An `open` for one front end, so that the parameters are written only in `connect`."""

    @wraps(parameters, assigned=("__doc__",))
    def open(*args: P.args, **kwargs: P.kwargs) -> T:
        return front(lambda: parameters(*args, **kwargs))

    open.__qualname__ = "open"
    return open


open = opener(connect, lambda connected: Port(AsyncPort(BlockingDriver(*connected()))))
