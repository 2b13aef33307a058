"""A simulated port driven with plain bytes, so that no layout of ours checks itself."""

import struct
from math import inf

from pyumad.fabric import Fabric
from pyumad.transport._registration import Registration
from pyumad.wire import GUID, Address, LinkSpeed, LinkWidth, Mad, NodeType

GET, SET, TRAP = 1, 2, 5
NODE_DESCRIPTION, NODE_INFO, PORT_INFO = 0x10, 0x11, 0x15
PERMISSIVE = 0xFFFF


def smp(method, attribute, modifier=0, data=b"", *, m_key=0, version=1):
    header = struct.pack(">4B4xQH2xIQ32x", 1, 0x01, version, method, 7, attribute, modifier, m_key)
    return (header + data).ljust(256, b"\0")


def directed(path, attribute=NODE_DESCRIPTION, *, pointer=0, slid=PERMISSIVE, dlid=PERMISSIVE):
    header = struct.pack(
        ">4B2x2BQH14x2H", 1, 0x81, 1, GET, pointer, len(path), 7, attribute, slid, dlid
    )
    return (header.ljust(128, b"\0") + bytes([0, *path])[:64]).ljust(256, b"\0")


def general(method=GET, tid=7, *, management_class=0x09):
    return struct.pack(">4B4xQ", 1, management_class, 1, method, tid).ljust(256, b"\0")


def status(mad):
    return int.from_bytes(bytes(mad)[4:6]) & 0x7FFF


def name(mad):
    return bytes(mad)[64:128].rstrip(b"\0").decode()


class RawPort:
    def __init__(self, simulation, host=None, port=None):
        self.transport = simulation._connect(host, port)
        self._agents = {}

    @property
    def lid(self):
        return self.transport.describe().lid

    def listen(self, management_class, *methods, **options):
        registration = Registration(management_class, 1, frozenset(methods), **options)
        self._agents[management_class] = self.transport.register(registration)
        return self

    def send(self, content, to, *, timeout_ms=0, token=0):
        if content[1] not in self._agents:
            self.listen(content[1])
        if isinstance(to, int):
            to = Address(to, qpn=0 if content[1] & 0x7F == 1 else 1)
        mad = Mad(content, size=len(content), address=to)
        mad._agent, mad._timeout_ms, mad._token = self._agents[content[1]], timeout_ms, token
        self.transport.send([mad])

    def end_of(self, content, to=PERMISSIVE):
        """The answer, or the report that there is none."""
        self.send(content, to, timeout_ms=100, token=7)
        while not (arrived := self.transport.receive()):
            self.transport.wait(inf)
        (end,) = arrived
        return end

    def ask(self, content, to=PERMISSIVE):
        end = self.end_of(content, to)
        return None if end._outcome else end

    def take(self):
        return self.transport.receive()


def pair(speed=LinkSpeed.HDR, width=LinkWidth.X4, *, lids=(1, 2, 3), lmc=0, enhanced=False):
    """Hosts `a` and `b` on ports 1 and 2 of the switch `s`, whose port 3 is empty."""
    fabric = Fabric()
    switch = fabric.add_node(0x30, NodeType.SWITCH, "s", 3)
    switch.ports[0].lid, switch.enhanced_port0 = lids[2], enhanced
    for number, host in enumerate("ab", 1):
        port = fabric.add_node(number << 4, NodeType.CA, host, 1).port(1)
        port.port_guid, port.lid, port.lmc = GUID(port.node.guid + 1), lids[number - 1], lmc
        fabric.connect(port, switch.port(number), width=width, speed=speed)
    for node in fabric.nodes:
        node.vendor_id = 0x2C9  # Mellanox, for FDR10
    return fabric
