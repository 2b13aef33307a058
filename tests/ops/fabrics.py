"""Breaking and locking simulated fabrics, by the same SMPs that an SM would send."""

from operator import attrgetter

import pyumad
from pyumad.sim import Simulation
from pyumad.wire import LinearForwardingTable, PortInfo


def frozen(spec="demo"):
    """A fabric whose routes stay as they are, whatever is done to it."""
    sim = Simulation(spec)
    sim.stop_sm()
    return sim


def forward(sim, switch, lid, number):
    with pyumad.open(sim=sim) as port:
        route = port.discover().node(switch).route
        ports = list(port.smp.get(LinearForwardingTable, route, modifier=lid // 64).ports)
        ports[lid % 64] = number
        port.smp.set(LinearForwardingTable(ports=tuple(ports)), route, modifier=lid // 64)


def lock(sim, level, key_of, names=None):
    """Give each named node's ports `key_of(port)`. The result has those keys, by port GUID."""
    keys = {}
    with pyumad.open(sim=sim) as port:
        for end in port.discover().end_ports:
            if names is None or end.node.description in names:
                keys[end.port_guid] = key_of(end)
                info = port.smp.get(PortInfo, end.lid).replace(state=0, physical_state=0)
                port.smp.set(
                    info.replace(m_key=keys[end.port_guid], m_key_protection=level), end.lid
                )
    return keys


def path(hops):
    """Such as "gpu1:1 2:leaf1:5 1:spine1"."""
    return " ".join(
        ":".join(
            str(part) for part in (entry and entry.number, node.name, out and out.number) if part
        )
        for node, entry, out in map(attrgetter("node", "in_port", "out_port"), hops)
    )
