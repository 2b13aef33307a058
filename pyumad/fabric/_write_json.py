"""Writing snapshots, with a node or a link on each line. docs/topology.md gives the format.

Most ports and links of a fabric are alike, so each distinct state is encoded once and pasted in.
That is several times faster than giving `json` a tree of dictionaries.
"""

import json
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from json.encoder import encode_basestring_ascii
from typing import Any

from pyumad.fabric._model import Fabric, Failure, Link, Node, NodePort
from pyumad.wire._link import WIDTH_OF_LANES, LinkSpeed, LinkWidth
from pyumad.wire._values import NodeType, PhysicalState, PortState

FORMAT = 1

_TYPES = {kind: f'"{kind}"' for kind in NodeType}


def lines(fabric: Fabric) -> Iterator[str]:
    guids = {node: f'"0x{node.guid:016x}"' for node in fabric.nodes}
    origin = fabric.origin and {"guid": repr(fabric.origin.node.guid), "port": fabric.origin.number}
    yield opening(time=fabric.time, simulated=fabric.simulated, origin=origin)
    yield from array("nodes", map(_node, guids, guids.values()))
    yield from array("links", _links(fabric.links, guids))
    yield from closing(fabric.failures)


def opening(**values: Any) -> str:
    return "{" + members(format=FORMAT, **values)


def array(name: str, items: Iterable[str]) -> Iterator[str]:
    yield f',\n"{name}": ['
    left, separator = iter(items), "\n"
    while some := ",\n".join(islice(left, 100)):
        yield separator + some
        separator = ",\n"
    yield "]" if separator == "\n" else "\n]"


def closing(failures: Iterable[Failure]) -> Iterator[str]:
    yield from array("failures", [json.dumps(failure_values(failure)) for failure in failures])
    yield "}\n"


def members(**values: Any) -> str:
    """The inside of a JSON object."""
    return json.dumps(values)[1:-1]


def string(text: str | None) -> str:
    return "null" if text is None else encode_basestring_ascii(text)


def name_of(value: object) -> str | None:
    return None if value is None else str(value)


def failure_values(failure: Failure) -> dict[str, Any]:
    return failure._asdict() | {"route": name_of(failure.route), "guid": name_of(failure.guid)}


def _guid(guid: int | None) -> str:
    return "null" if guid is None else f'"0x{guid:016x}"'


def _node(node: Node, guid: str) -> str:
    ports = ", ".join([_port(node.ports[number]) for number in sorted(node.ports)])
    route = "null" if node.route is None else f'"{node.route}"'
    return (
        f'{{"guid": {guid}, "type": {_TYPES[node.type]}, '
        f'"description": {string(node.description)}, "lid": {node.lid or "null"}, '
        f"{_model(node.port_count, node.vendor_id, node.device_id, node.enhanced_port0)}, "
        f'"system_guid": {_guid(node.system_guid)}, "route": {route}, "ports": [{ports}]}}'
    )


@cache
def _model(count: int, vendor: int | None, device: int | None, enhanced: bool | None) -> str:
    return members(port_count=count, vendor_id=vendor, device_id=device, enhanced_port0=enhanced)


def _port(port: NodePort) -> str:
    state = _state(port.state, port.physical_state, port.widths, port.speeds)
    if port.number and port.node.is_switch:
        return f'{{"port": {port.number}, {state}}}'
    return (
        f'{{"port": {port.number}, "guid": {_guid(port.guid)}, "lid": {port.lid or "null"}, '
        f"{_subnet(port.lmc, port.prefix)}, {state}}}"
    )


@cache
def _subnet(lmc: int | None, prefix: int | None) -> str:
    return f'{members(lmc=lmc)}, "prefix": {_guid(prefix)}'


@cache
def _state(
    state: PortState | None,
    physical: PhysicalState | None,
    widths: LinkWidth | None,
    speeds: frozenset[LinkSpeed] | None,
) -> str:
    return members(
        state=name_of(state),
        physical_state=name_of(physical),
        widths=None if widths is None else [str(w) for w in WIDTH_OF_LANES.values() if w & widths],
        speeds=None if speeds is None else [str(speed) for speed in sorted(speeds)],
    )


def _links(links: list[Link], guids: dict[Node, str]) -> Iterator[str]:
    rates: dict[object, str] = {}
    for link in links:
        a, b = link.a, link.b
        key = link.width, link.speed, a.widths, a.speeds, b.widths, b.speeds
        rate = rates.get(key) or rates.setdefault(key, members(**rate_values(link)))
        yield (
            f'{{"a": {{"guid": {guids[a.node]}, "port": {a.number}}}, '
            f'"b": {{"guid": {guids[b.node]}, "port": {b.number}}}, {rate}}}'
        )


def rate_values(link: Link) -> dict[str, Any]:
    width, speed = name_of(link.width), name_of(link.speed)
    return {"width": width, "speed": speed, "rate": link.rate, "degraded": link.degraded}
