"""A simulated fabric, and what a test may do to it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from pyumad.errors import MethodOwnedError, NoPortError, OptionError, UnknownNodeError
from pyumad.fabric import NodePort, TopologyError
from pyumad.sim._build import build
from pyumad.sim._clock import Bell, Clock
from pyumad.sim._faults import Faults, check_seconds
from pyumad.sim._frame import Frame
from pyumad.sim._hardware import Host, Node, Port
from pyumad.sim._mad_layer import MadLayer
from pyumad.sim._manager import SubnetManager
from pyumad.sim._network import Network
from pyumad.sim._pma import PerformanceAgent
from pyumad.sim._presets import Spec, blueprint
from pyumad.sim._sma import SubnetAgent
from pyumad.sim._subnet import Lids
from pyumad.sim._umad import SimulatedUmad
from pyumad.transport._base import Transport
from pyumad.wire import GID, GUID, ManagementClass, Method, NodeType, PmaCapability
from pyumad.wire._codecs import parse_integer
from pyumad.wire._headers import SMP_CLASSES
from pyumad.wire._names import addresses

if TYPE_CHECKING:
    from pyumad.cm import QPAttributes, Route
    from pyumad.sim._probe import Probe
    from pyumad.sim._responder import Responder
    from pyumad.sim._routers import Region, Routers

Name = str | int | GID


class Simulation:
    """A fabric in this process. Open its hosts' ports with `pyumad.open(sim=...)`.

    `spec` is "demo", "fat-tree:HOSTS", "routed", a topology file or a `Fabric`. `loss` is the
    fraction of frames to lose, and `seed` decides which. With `realtime`, timeouts take real time.
    Without `sm`, the fabric starts as it does from power-on.

    A node is named by its LID, GUID, GID or description. Any thread may call any method.
    """

    def __init__(
        self,
        spec: Spec,
        *,
        seed: int = 0,
        loss: float = 0.0,
        realtime: bool = False,
        sm: bool = True,
    ) -> None:
        self.seed = seed
        self._clock = Clock(realtime=realtime)
        self.faults = Faults(seed, self._clock)
        self.faults.impair(loss=loss)
        self._network = Network(self._clock, self.faults)
        self._network.firmware |= dict.fromkeys(SMP_CLASSES, SubnetAgent(self._network))
        self._pma = self._network.firmware[ManagementClass.PMA] = PerformanceAgent(self._network)

        self._topology, counters = blueprint(spec)
        self._nodes = build(self._topology)
        for port, values in counters.items():
            self._pma.set(self._nodes[port.node].ports[port.number], values)
        self._origin = self._find_origin()
        self._lids: Lids = {
            self._port_for(port): (port.lid, port.lmc or 0)
            for port in self._topology.end_ports
            if port.lid
        }
        self._manager: SubnetManager | None = None
        self._further_managers: list[SubnetManager] = []  # of the subnets beyond routers
        self._regions: dict[Port, Region] = {}
        if any(node.type is NodeType.ROUTER for node in self._nodes.values()):
            self._regions = self.routers._region_of
            self._responders: dict[Port, Responder] = {}
            self._network.fallbacks[ManagementClass.CM] = self._respond
        if sm:
            self.start_sm()

    # Time and frames

    def now(self) -> float:
        """The simulation's clock, in seconds."""
        with self._clock.lock:
            return self._clock.now()

    def advance(self, seconds: float) -> None:
        """Wait that long on the simulation's clock, while all that falls due happens."""
        check_seconds(seconds)
        with self._clock.lock:
            self._clock.attend()
            self._clock.wait(Bell(), self._clock.now() + seconds)

    @contextmanager
    def tap(self, observer: Callable[[Frame], object]) -> Iterator[None]:
        """Within the block, give `observer` a copy of every frame as it is sent."""
        network = self._network
        with self._clock.lock:
            self._clock.run()
            network.taps = [*network.taps, observer]
        try:
            yield
        finally:
            with self._clock.lock:
                network.taps = network.taps.copy()
                network.taps.remove(observer)

    # Links and nodes

    def cut(self, node: Name, port: int | None = None) -> None:
        """Pull the cable at that port. A host's port may be left out."""
        self._set_cut(node, port, True)

    def restore(self, node: Name, port: int | None = None) -> None:
        """Put a cable back."""
        self._set_cut(node, port, False)

    def kill(self, node: Name) -> None:
        """Hang a node: its links stay up, but it neither answers nor forwards."""
        self._set_dead(node, True)

    def revive(self, node: Name) -> None:
        """Let a killed node carry on."""
        self._set_dead(node, False)

    def unplug(self, node: Name) -> None:
        """Remove a node. Its links go down, and its open ports raise `DeviceRemovedError`."""
        self._set_plugged(node, False)

    def plug(self, node: Name) -> None:
        """Put a node back. Its ports have to be opened anew."""
        self._set_plugged(node, True)

    def set_counters(self, node: Name, port: int | None = None, **values: int) -> None:
        """Set a port's counters, as in `symbol_errors=5`. A host's port may be left out."""
        with self._clock.lock:
            self._pma.set(self._physical_port(node, port), values)

    def set_pma_capabilities(self, node: Name, capabilities: PmaCapability) -> None:
        """Choose which optional counters a node has."""
        with self._clock.lock:
            self._pma.capabilities[self._lookup(node).node] = capabilities

    # Routers and data

    @cached_property
    def routers(self) -> Routers:
        """The routers, and what each subnet's SA knows of them."""
        from pyumad.sim._routers import Routers

        with self._clock.lock:
            return Routers(self._network, self._origin, self._lookup)

    def probe(
        self,
        host: Name,
        qp: QPAttributes,
        peer: Name,
        peer_qp: QPAttributes,
        *,
        alternate: bool = False,
    ) -> Probe:
        """Send a packet each way between two QPs, through the SLID check at each end."""
        from pyumad.sim._probe import Endpoint, probe

        ends = []
        with self._clock.lock:
            self._clock.run()
            for name, settled in (host, qp), (peer, peer_qp):
                vector = settled.alt_ah_attr if alternate else settled.ah_attr
                if vector is None:
                    raise OptionError(f"the QP of {name} has no alternate path")
                port = self._end_port(name, vector.port_num)
                ends.append(Endpoint(port, vector, settled.pkey_index, settled.path_mtu))
            return probe(self._network, *ends)

    def _predict(self, route: Route) -> list[Probe]:
        """The probes of a route and its alternate, were a Linux host to accept it."""
        from pyumad.sim._probe import predict

        with self._clock.lock:
            ends = map(self._lookup, (route.request.local_gid, route.request.remote_gid))
            return predict(self._network, next(ends), next(ends), route)

    def _gid_abroad(self, host: Name | None, name: Name) -> GID | None:
        """The GID of a node that is in another subnet than `host`. A LID means one of its own."""
        with self._clock.lock:
            if not self._regions or type(next(addresses(str(name)), None)) is int:
                return None
            here, there = self._end_port(host), self._lookup(name)
            return None if self._regions.get(here) is self._regions.get(there) else there.gid()

    def _respond(self, port: Port, frame: Frame) -> bool:
        """Hosts beyond a router accept any connection, while no program there has the CM class."""
        abroad = self._regions.get(port) is not self._regions[self._origin]
        if not abroad or port.node.type is not NodeType.CA:
            return False
        if frame.mad.header.method is not Method.SEND:
            return False
        if port not in self._responders:
            from pyumad.sim._responder import Responder

            self._responders[port] = Responder(self._network, port)
        self._responders[port].receive(frame)
        return True

    # The subnet manager

    def stop_sm(self) -> None:
        """Stop each subnet's built-in SM and SA. The fabric keeps its LIDs and routes."""
        with self._clock.lock:
            self._clock.run()
            if self._manager:
                self._manager.stop()
                self._manager = None
            while self._further_managers:
                self._further_managers.pop().stop()

    def start_sm(self, node: Name | None = None) -> None:
        """Start a new built-in SM in place of any other: on `node`, or else the nearest switch.

        Each subnet beyond a router gets a new one too, on its first switch.
        """
        with self._clock.lock:
            self.stop_sm()
            port = self._origin if node is None else self._end_port(node)
            if node is None and port.remote and port.remote.node.is_switch:
                port = port.remote.end_port
            self._manager = self._manage(port)
            for region in dict.fromkeys(self._regions.values()):
                if region is not self._regions.get(port) and region.seat.node.plugged:
                    self._further_managers.append(self._manage(region.seat))
            self._clock.run()

    def _manage(self, port: Port) -> SubnetManager:
        region = self._regions.get(port)
        known = port.node.identity.ports.get(port.number)
        prefix = region.prefix if region else known.gid_prefix if known else None
        try:
            manager = SubnetManager(self._layer(port), self._lids, prefix)
        except OSError:
            raise MethodOwnedError(
                f"cannot start the SM on {port}: an agent there already receives its methods"
            ) from None
        if region:
            manager.subnet.region = region
            region.seat_sa(port)
        return manager

    # For the rest of pyumad

    def _connect(self, host: Name | None = None, port: int | None = None) -> Transport:
        """Open a port of `host`; by default the port that the topology was seen from."""
        with self._clock.lock:
            self._clock.attend()
            return SimulatedUmad(self._layer(self._end_port(host, port)))

    def _attach(self, port: Port, host: Host) -> None:
        """Put something from outside behind an end port, in place of the emulated Linux."""
        current = port.host
        if current and not (isinstance(current, MadLayer) and not current.on_removal):
            raise OptionError(f"{port} is already in use")
        port.host = host

    def _end_port(self, name: Name | None = None, number: int | None = None) -> Port:
        """A node's end port: the one of that number, or else the one that the name means."""
        port = self._origin if name is None else self._lookup(name)
        if number is None:
            return port
        if port.node.is_switch and number:
            raise NoPortError(f"{port.node} is a switch: only its port 0 can be opened")
        return _numbered(port.node, number, NoPortError)

    def _layer(self, port: Port) -> MadLayer:
        if not port.node.plugged:
            raise NoPortError(f"{port.node} is unplugged")
        if port.host is None:
            port.host = MadLayer(self._network, port)
        if not isinstance(port.host, MadLayer):
            raise NoPortError(f"{port} is attached to something outside the simulation")
        return port.host

    def _lookup(self, name: Name) -> Port:
        # The topology knows every name but the LIDs that an SM has given since.
        try:
            lid = parse_integer(name) if isinstance(name, str) else name
        except ValueError:
            lid = None
        if isinstance(lid, int) and not isinstance(lid, GUID) and 0 < lid <= 0xFFFF:
            for node in self._nodes.values():
                for port in (node.ports[0],) if node.is_switch else node.ports.values():
                    if port.owns(lid):
                        return port
        return self._port_for(self._topology.port(name))

    def _physical_port(self, name: Name, number: int | None) -> Port:
        port = self._lookup(name)
        if number is not None:
            return _numbered(port.node, number, UnknownNodeError)
        if port.node.is_switch:
            raise OptionError(f"{port.node} is a switch: say which of its ports")
        return port

    def _port_for(self, port: NodePort) -> Port:
        return self._nodes[port.node].ports[port.number].end_port

    def _find_origin(self) -> Port:
        if self._topology.origin:
            return self._port_for(self._topology.origin)
        for node in (*self._topology.cas, *self._topology.nodes):
            if ports := list(self._nodes[node].ports.values()):
                return next((port for port in ports if port.remote), ports[0]).end_port
        raise TopologyError("the topology has no ports to simulate")

    def _set_cut(self, name: Name, number: int | None, cut: bool) -> None:
        with self._clock.lock:
            port = self._physical_port(name, number)
            if port.remote is None:
                raise OptionError(f"{port} has no cable")
            if port.cut != cut:
                port.cut = port.remote.cut = cut
                self._network.retrain(port)

    def _set_dead(self, name: Name, dead: bool) -> None:
        with self._clock.lock:
            self._lookup(name).node.dead = dead
            self._network.disturb()

    def _set_plugged(self, name: Name, plugged: bool) -> None:
        with self._clock.lock:
            node = self._lookup(name).node
            if node.plugged == plugged:
                return
            node.plugged = plugged
            for port in node.ports.values():
                host, port.host = port.host, None
                if host:
                    host.removed()
                self._network.retrain(port)


def _numbered(node: Node, number: int, error: type[Exception]) -> Port:
    if number not in node.ports:
        raise error(f"{node} has no port {number}: its ports are 1 to {node.identity.port_count}")
    return node.ports[number]
