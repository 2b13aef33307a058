"""`pyumad smp`."""

from contextlib import suppress

import click

from pyumad import Port, wire
from pyumad.cli._common import Settings, common_options, pass_settings
from pyumad.cli._nodes import lid_of
from pyumad.cli._output import show_fields, show_json
from pyumad.errors import InvalidValueError, StatusError, UnknownNodeError
from pyumad.smp import DirectedRoute
from pyumad.wire import Record
from pyumad.wire._codecs import parse_integer
from pyumad.wire._link import FDR10_VENDORS
from pyumad.wire._smp_attributes import SMP_ATTRIBUTES

_ATTRIBUTES = {kind.__name__.lower(): kind for kind in SMP_ATTRIBUTES}
_STOCK_NAMES = {  # as smpquery calls them
    "nodedesc": wire.NodeDescription,
    "pkeys": wire.PKeyTable,
    "sl2vl": wire.SL2VLTable,
    "vlarb": wire.VLArbitrationTable,
    "guids": wire.GUIDInfo,
    "lft": wire.LinearForwardingTable,
    "mft": wire.MulticastForwardingTable,
}
# Where the modifier holds the port, and what it holds when no block is chosen.
_PORT_SHIFTS: dict[type[Record], int] = {
    wire.PortInfo: 0,
    wire.MlnxExtPortInfo: 0,
    wire.SL2VLTable: 0,
    wire.VLArbitrationTable: 0,
    wire.PKeyTable: 16,
}
_FIRST_BLOCKS: dict[type[Record], int] = {wire.VLArbitrationTable: 1 << 16}


def _attribute(name: str) -> type[Record]:
    kind = (_ATTRIBUTES | _STOCK_NAMES).get(name.lower().replace("-", "").replace("_", ""))
    if kind is None:
        raise ValueError(f"{name!r} is not one of {', '.join(_ATTRIBUTES)}")
    return kind


def _speeds(
    port: Port, target: int | DirectedRoute, number: int, info: wire.PortInfo
) -> dict[str, object]:
    """The speeds by name. They are spread over ten fields, two attributes and a switch's port 0."""
    node = port.smp.get(wire.NodeInfo, target)
    port0 = port.smp.get(wire.PortInfo, target) if node.node_type == wire.NodeType.SWITCH else info
    mlnx = None
    if node.vendor_id in FDR10_VENDORS:
        with suppress(StatusError):  # too old for FDR10
            mlnx = port.smp.get(wire.MlnxExtPortInfo, target, modifier=number)
    linked = info.state > wire.PortState.DOWN
    return {
        "supported_speeds": _listed(info.supported_speeds(port0=port0, mlnx=mlnx)),
        "enabled_speeds": _listed(info.enabled_speeds(port0=port0, mlnx=mlnx)),
        "active_speed": info.active_speed(port0=port0, mlnx=mlnx) if linked else None,
    }


def _listed(speeds: tuple[wire.LinkSpeed, ...]) -> str | None:
    return ",".join(map(str, speeds)) or None


@click.command(
    "smp", epilog=f"Attributes: {', '.join(_ATTRIBUTES)}. Short forms: {', '.join(_STOCK_NAMES)}."
)
@click.argument("kind", metavar="ATTRIBUTE", type=_attribute)
@click.argument("place", metavar="NODE [PORT]", nargs=-1)
@click.option("--route", metavar="0,1,7", help="A directed route, in place of NODE.")
@click.option("--modifier", metavar="N", type=parse_integer, help="The attribute modifier.")
@common_options()
@pass_settings
def command(
    settings: Settings,
    kind: type[Record],
    place: tuple[str, ...],
    route: str | None,
    modifier: int | None,
) -> None:
    """Read one attribute of a node: a LID, GUID, GID or description."""
    if route is None and not place:
        raise click.UsageError("name a NODE, or give --route (0 is this node)")
    numbers = place if route is not None else place[1:]
    if modifier is None:
        modifier = _FIRST_BLOCKS.get(kind, 0)
    if numbers:
        if kind not in _PORT_SHIFTS or len(numbers) > 1:
            takes = "one PORT" if kind in _PORT_SHIFTS else "no PORT"
            hint = "" if route is None else ". --route takes the place of NODE"
            raise click.UsageError(
                f"{kind.__name__} takes {takes}; got {' '.join(numbers)!r}{hint}"
            )
        if not (numbers[0].isdecimal() and int(numbers[0]) < 255):
            raise click.UsageError(f"PORT is a number from 0 to 254, not {numbers[0]!r}")
        if modifier >> _PORT_SHIFTS[kind] & 0xFF:
            raise click.UsageError("--modifier names a port already: leave out PORT")
        modifier |= int(numbers[0]) << _PORT_SHIFTS[kind]
    directed = None if route is None else DirectedRoute(route)
    with settings.open() as port:
        target = lid_of(port, settings, place[0]) if directed is None else directed
        try:
            record = port.smp.get(kind, target, modifier=modifier)
        except InvalidValueError:
            if numbers and int(numbers[0]) > (
                count := port.smp.get(wire.NodeInfo, target).port_count
            ):
                raise UnknownNodeError(
                    f"that node has no port {numbers[0]}: its last is {count}"
                ) from None
            raise
        speeds = {}
        if isinstance(record, wire.PortInfo) and not settings.json:
            speeds = _speeds(port, target, modifier & 0xFF, record)
    if settings.json:
        show_json(record.to_json(show_keys=settings.show_keys))
    else:
        show_fields({**record.to_text(show_keys=settings.show_keys), **speeds})
