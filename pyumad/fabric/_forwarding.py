"""A switch's unicast forwarding table."""

from dataclasses import dataclass

from pyumad.errors import OptionError, RequestError
from pyumad.fabric._finder import Finder, Name
from pyumad.fabric._model import Node
from pyumad.fabric._walk import LFT_BLOCK, NO_ROUTE
from pyumad.pma._client import AsyncPMAClient
from pyumad.sa._client import AsyncSAClient
from pyumad.smp._client import AsyncSMPClient
from pyumad.wire._smp_attributes import LinearForwardingTable, SwitchInfo
from pyumad.wire._values import MAX_UNICAST_LID


@dataclass(frozen=True)
class ForwardingTable:
    """`ports` has the output port of each LID up to `top` that has one. 0 is the switch itself."""

    switch: Node
    top: int
    ports: dict[int, int]


async def routes(
    smp: AsyncSMPClient, sa: AsyncSAClient, pma: AsyncPMAClient, switch: Name
) -> ForwardingTable:
    finder = Finder(smp, sa, pma)
    end = await finder.find(switch)
    if not end.node.is_switch:
        raise OptionError(f"{end.node} is not a switch, so it has no forwarding table")
    route = finder.route_to(end)
    info = await smp.get(SwitchInfo, route)
    top = min(info.linear_fdb_top, info.linear_fdb_capacity - 1, MAX_UNICAST_LID)
    blocks = range(top // LFT_BLOCK + 1)
    table = bytearray()
    for block in await smp.get_many(LinearForwardingTable, [route] * len(blocks), modifier=blocks):
        if isinstance(block, RequestError):
            raise block
        table += bytes(block)
    ports = {lid: table[lid] for lid in range(1, top + 1) if table[lid] != NO_ROUTE}
    return ForwardingTable(end.node, max(top, 0), ports)
