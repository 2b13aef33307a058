"""One node and its neighbours, from the SA, for when a whole discovery would be a waste."""

from collections.abc import Iterable
from typing import Any, TypeVar

from pyumad.errors import BadAnswerError, RequestError
from pyumad.fabric._model import Fabric, Node, NodePort
from pyumad.fabric._port_status import Mode
from pyumad.sa._client import AsyncSAClient
from pyumad.sa._errors import NoRecordsError
from pyumad.wire._headers import Method
from pyumad.wire._record import Record
from pyumad.wire._sa_records import LinkRecord, NodeRecord, PortInfoRecord
from pyumad.wire._values import GID, NodeType

R = TypeVar("R", bound=Record)
_Place = tuple[int, int]  # a LID and a port number

_EXTENDED_SPEEDS = 0x80  # without this option the SA gives QDR for anything faster


async def ports_of(sa: AsyncSAClient, name: int | str | GID, number: int | None) -> list[NodePort]:
    """The port of that number, linked or not; or else every linked port of the node."""
    fabric = Fabric()
    node = _add(fabric, await sa.node(name))
    numbers = range(1, node.port_count + 1) if number is None else [number]
    ports = [node.port(each) for each in numbers]
    if not node.is_switch:
        others = ({"node_guid": node.guid, "local_port": p.number} for p in ports if not p.lid)
        for record in await _get_each(sa, NodeRecord, others):
            _add(fabric, record)

    starts = {(p.end_port.lid, p.number): p for p in ports if p.number and p.end_port.lid}
    links = await _get_each(sa, LinkRecord, ({"from_lid": a, "from_port": b} for a, b in starts))
    far_lids = ({"lid": lid} for lid in {link.to_lid for link in links})
    far_nodes = {far.lid: _add(fabric, far) for far in await _get_each(sa, NodeRecord, far_lids)}
    linked = {(link.from_lid, link.from_port) for link in links}
    modes = await _modes(sa, node, linked)
    for link in links:
        place = link.from_lid, link.from_port
        port, far = starts.get(place), far_nodes.get(link.to_lid)
        if port and far and not port.link:
            width, speed = modes.get(place, (None, None))
            fabric.connect(port, far.port(link.to_port), width=width, speed=speed)
    return ports if number is not None else [starts[key] for key in starts if key in linked]


async def _modes(sa: AsyncSAClient, node: Node, places: set[_Place]) -> dict[_Place, Mode]:
    """The width and speed of each port. The SA cannot tell FDR10 from QDR."""
    if node.is_switch:  # whose port 0 says which speed fields count
        places = places | {(lid, 0) for lid, _ in places}
    queries = ({"lid": lid, "port": number, "options": _EXTENDED_SPEEDS} for lid, number in places)
    infos = {(info.lid, info.port): info for info in await _get_each(sa, PortInfoRecord, queries)}
    return {
        (lid, number): (info.link_width_active.widest, info.active_speed(port0=infos.get((lid, 0))))
        for (lid, number), info in infos.items()
    }


async def _get_each(sa: AsyncSAClient, kind: type[R], queries: Iterable[dict[str, Any]]) -> list[R]:
    """The records that exist. Gets, unlike one table, also work where there is no RMPP."""
    requests = [sa._query(Method.GET, kind, where) for where in queries]
    records = []
    for result in await sa._connection.exchange(requests, kind):
        if not isinstance(result, RequestError):
            records.append(result)
        elif not isinstance(result, NoRecordsError):
            raise result
    return records


def _add(fabric: Fabric, record: NodeRecord) -> Node:
    if record.node_type not in tuple(NodeType):
        raise BadAnswerError(f"the SA gives LID {record.lid} the node type {record.node_type}")
    node = fabric.get(record.node_guid) or fabric.add_node(
        record.node_guid, record.node_type, record.description, record.port_count
    )
    port = node.port(0 if node.is_switch else record.local_port)
    port.port_guid, port.lid = record.port_guid, record.lid
    return node
